"""Wording that the command line and the screen share. Users' text leaves here safe to print."""
