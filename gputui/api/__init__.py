"""The Python API. Its public names are those of `gputui.__all__`; these modules are private."""
