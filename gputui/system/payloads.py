"""Where Executor calls are kept. A job names its file in a variable, and `rm` deletes the two together."""

from __future__ import annotations

import os

PAYLOAD_VARIABLE = "GPUTUI_PAYLOAD"
_FOLDER, _SUFFIX = "payloads", ".call"


def new_payload_path(root: str) -> str:
    return f"{root}/{_FOLDER}/{os.urandom(16).hex()}{_SUFFIX}"


def remove_payload(variables: dict[str, str]) -> None:
    """Anyone can set the variable, so a file that is not named like a payload is left alone."""
    path = variables.get(PAYLOAD_VARIABLE, "")
    if path.endswith(_SUFFIX) and os.path.basename(os.path.dirname(path)) == _FOLDER:
        try:
            os.unlink(path)
        except OSError:
            pass
