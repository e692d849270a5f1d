"""The wire: a line of greeting, and then one zlib stream of JSON lines in each direction.

A request is [number, method, arguments, token], and its reply [number, outcome, value]. Number 0 is for what
a host says unasked. Since the stream goes on, readings that are like the last ones take a few bytes.
"""

from __future__ import annotations

import json
import zlib
from typing import Any

from gputui import __version__

RELEASE = __version__
VERSION = 5  # it grows with any change to the methods that can be called, or to their types
GREETING = b"\ngputui-wire "  # whatever comes before it was printed by start-up files
LARGEST = 128 << 20  # bytes of one message
BEAT = 1.0  # seconds between two signs of life from a host


class Garbled(ValueError):
    pass


def greeting() -> bytes:
    return GREETING + f"{VERSION} {RELEASE}\n".encode()


def as_line(message: object) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


class Packer:
    def __init__(self) -> None:
        self._stream = zlib.compressobj(3)

    def pack(self, line: bytes) -> bytes:
        return self._stream.compress(line) + self._stream.flush(zlib.Z_SYNC_FLUSH)


class Unpacker:
    def __init__(self) -> None:
        self._stream, self._unfinished = zlib.decompressobj(), bytearray()

    def unpack(self, data: bytes) -> list[Any]:
        """Return the messages that these bytes complete."""
        try:
            text = self._stream.decompress(data, LARGEST)
            self._unfinished += text
            if len(self._unfinished) >= LARGEST:
                raise Garbled(f"a message is larger than {LARGEST >> 20} MiB")
            if self._stream.unused_data:
                raise Garbled("there is more after its end")
            if b"\n" not in text:
                return []
            *lines, self._unfinished = self._unfinished.split(b"\n")
            return list(map(json.loads, lines))
        except (zlib.error, ValueError, RecursionError) as error:
            raise Garbled(str(error)[:100]) from None
