"""The one writer of a queue: its event loop, its socket, and the ways it is hosted."""
