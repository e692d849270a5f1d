"""This folder goes on the PYTHONPATH of a job that runs from a snapshot."""
