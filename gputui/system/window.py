"""The size of a terminal, as rows and columns."""

import fcntl
import os
import sys
import termios

USUAL_SIZE = [24, 80]


def window_size(fd: int) -> list[int]:
    columns, rows = os.get_terminal_size(fd)
    return [rows, columns] if rows and columns else USUAL_SIZE


def set_window_size(fd: int, size: list[int]) -> None:
    fcntl.ioctl(fd, termios.TIOCSWINSZ, b"".join(n.to_bytes(2, sys.byteorder) for n in (*size, 0, 0)))
