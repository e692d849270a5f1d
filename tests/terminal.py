"""A program in a real pseudo-terminal, and what a terminal would show of it."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte

from tests.lab import PATIENCE


class Terminal:
    def __init__(self, command, env, cwd=None, size=(120, 36), emulate=True):
        self.master, self.slave = os.openpty()
        self.output = bytearray()
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen) if emulate else None
        self.resize(*size)
        self.modes = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            env={name: env[name] for name in env.keys() - {"COLUMNS", "LINES", "COLORTERM"}},
            cwd=cwd,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
        )

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def send(self, keys):
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def read(self, seconds=0.02):
        """What arrives first within this time."""
        if not select.select([self.master], [], [], seconds)[0]:
            return b""
        data = os.read(self.master, 1 << 16)
        self.output += data
        if self._stream:
            self._stream.feed(data)
        return data

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)) for row in rows)

    def until(self, condition, what=""):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting for {what}\n{self.text}"
            self.read()

    def sees(self, *texts):
        self.until(lambda: all(text in self.text for text in texts), texts)

    def ends(self):
        self.until(lambda: self.process.poll() is not None, "the program to end")
        while self.read(0):
            pass
        return self.process.returncode

    def hang_up(self):
        for fd in {self.master, self.slave} - {None}:
            os.close(fd)
        self.master = self.slave = None

    def close(self):
        self.process.kill()
        self.process.wait()
        self.hang_up()
