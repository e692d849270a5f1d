"""The changes that `edit` sends."""

from __future__ import annotations

from typing import Any

from gputui.client.connection import current_folder
from gputui.core.errors import InputError, unknown
from gputui.core.options import EDITABLE_KEYS, parse_command
from gputui.jobfiles.submission import Submission


def changes(options: dict[str, Any], command: str | None, unset: list[str]) -> dict[str, Any]:
    """`options` are parsed already. An option that is to be dropped has the value None."""
    changed = dict(options)
    if "cwd" in options:
        changed["cwd"] = Submission({}, current_folder()).folder(options["cwd"], "")
    if command is not None:
        changed["command"] = parse_command(command)
    for word in unset:
        key = word.lstrip("-").replace("-", "_")
        if key in ("cwd", "env"):
            raise InputError(f"{key} can be changed, but not unset")
        if key not in EDITABLE_KEYS:
            raise unknown("option", word, EDITABLE_KEYS)
        changed[key] = None
    return changed
