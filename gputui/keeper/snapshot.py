"""Turns an order into one that runs from its snapshot, and clears up afterwards."""

from __future__ import annotations

import os
import re

from gputui.code import site
from gputui.code.mirror import Layout, build_mirror
from gputui.code.outputs import return_outputs
from gputui.code.vault import Vault
from gputui.system.home import mirror_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.keeper.messages import Order, Result

_PATH = r"""(?<![^\s=:'"])(cd +['"]?)?(~?/[^\s:;&|)'"]*)"""


def enter(order: Order, environment: dict[str, str]) -> tuple[Order, dict[str, str]]:
    """Raises OSError or Damaged."""
    snapshot, folder, cwd = (
        order["snapshot"],
        os.path.realpath(order["folder"]),
        os.path.realpath(order["cwd"]),
    )
    return_outputs(order["job"], folder, snapshot["vault"])  # of an attempt whose keeper died
    os.umask(order["umask"])
    try:
        layout = build_mirror(
            Vault(snapshot["vault"]), snapshot["tree"], snapshot["root"], cwd, folder, order["attempt"]
        )
    finally:
        os.umask(0o077)
    mirror = mirror_path(folder)
    inside = _Paths(layout, mirror, snapshot["root"], environment.get("HOME", "~"))
    moved: Order = {**order, "cwd": mirror + cwd}
    moved["argvs"] = [list(map(inside.in_word, argv)) for argv in order["argvs"]]
    search_path = [os.path.dirname(site.__file__), *filter(None, [environment.get("PYTHONPATH")])]
    return moved, {
        **environment,
        "PWD": moved["cwd"],
        "PYTHONPATH": ":".join(search_path),
        "GPUTUI_SNAPSHOT_MIRROR": mirror,
        "GPUTUI_SNAPSHOT_ROOT": snapshot["root"],
    }


class _Paths:
    """A command may name recorded files, or enter their folders, by absolute paths."""

    def __init__(self, layout: Layout, mirror: str, root: str, home: str) -> None:
        self._copies, self._mirror, self._home = layout.copies, mirror, home
        self._folders = {folder for folder in layout.folders if f"{folder}/".startswith(f"{root}/")}

    def in_word(self, word: str) -> str:
        if word.startswith("/") and (real := os.path.realpath(word)) in self._copies:
            return self._mirror + real
        return re.sub(_PATH, self._in_text, word)

    def _in_text(self, match: re.Match[str]) -> str:
        real = os.path.realpath(self._home + match[2][1:] if match[2].startswith("~") else match[2])
        if real not in (self._folders if match[1] else self._copies):
            return match[0]
        if not re.fullmatch(r"[\w@%+,./-]+", self._mirror + real):
            raise OSError(0, f"name {match[2]} by a relative path")
        return (match[1] or "") + self._mirror + real


def leave(order: Order) -> Result:
    """What there is to tell."""
    os.umask(order["umask"])
    try:
        beside = return_outputs(order["job"], order["folder"], order["snapshot"]["vault"])
    except OSError as error:
        return {"unreturned": str(error)[:200]}
    finally:
        os.umask(0o077)
    return {"set_beside": [path[-150:] for path in beside[:3]]} if beside else {}
