"""How Lightning is known in a log. The finder needs this too, and must not load the reader for it."""

BANNER = "TPU available: "
