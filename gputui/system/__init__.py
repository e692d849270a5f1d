"""Files, sockets and processes. Keepers and `gputui add` load these, so they import very little."""
