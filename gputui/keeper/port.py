"""A TCP port for the ranks of a distributed job to meet on, which no other job on this machine is given."""

from __future__ import annotations

import _socket
import os
import time

from gputui.system.wire import Socket

# Below the ports that Linux hands to outgoing connections, and below PyTorch's own 29400 and 29500.
FIRST, COUNT = 20000, 9000
TRIES = 200
_VARIABLES = ("MASTER_PORT", "PET_MASTER_PORT", "GPUTUI_PORT")
FRESH = 0.015  # seconds for which a port that was seen to be free is taken to be so


class PortClaim:
    """A job binds its port only seconds after it starts, so a port that is free may yet be spoken for.

    The claim is the name of an abstract Unix socket: all users see it, and it dies with its keeper.
    """

    def __init__(self) -> None:
        self._port = FIRST + int.from_bytes(os.urandom(2), "big") % COUNT
        self._claim: Socket | None = None
        self._free_until = 0.0

    def variables(self) -> dict[str, str]:
        """For the next attempt. None are set if no port is to be had."""
        return dict.fromkeys(_VARIABLES, str(self._port)) if self._find() else {}

    def look_ahead(self) -> None:
        """Between two attempts, while the scheduler is choosing the next."""
        if self._claim:
            self._find()

    def _find(self) -> bool:
        if time.monotonic() < self._free_until:
            return True
        for _ in range(TRIES):
            self._claim = self._claim or _bound(_socket.AF_UNIX, f"\0gputui-port-{self._port}")
            if self._claim and (probe := _bound(_socket.AF_INET, ("", self._port))):
                probe.close()
                self._free_until = time.monotonic() + FRESH
                return True
            if self._claim:
                self._claim.close()
            self._claim, self._port = None, FIRST + (self._port + 1 - FIRST) % COUNT
        return False


def _bound(family: int, address: str | tuple[str, int]) -> Socket | None:
    """It never listens, so nothing can connect to it."""
    socket = None
    try:
        socket = Socket(family, _socket.SOCK_STREAM)
        socket.bind(address)
    except OSError:
        if socket:
            socket.close()
        return None
    return socket
