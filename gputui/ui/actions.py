"""The one list of actions. Keys, the help, the command palette and the hints all come from it.

An action is on offer wherever a pane, its view or the app has a method `do_NAME`; the nearest wins.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple


class Action(NamedTuple):
    name: str
    keys: tuple[str, ...]  # characters, or Textual's names
    title: str
    hint: str = ""  # its word in the bottom line


def _action(name: str, keys: str, title: str, hint: str = "") -> Action:
    return Action(name, tuple(keys.split()), title, hint)


SECTIONS = {
    "Jobs (marked, else at the cursor)": (
        _action("add", "a", "Add a job, matrix or job file", "add"),
        _action("edit", "e", "Edit a waiting job", "edit"),
        _action("cancel", "c", "Cancel", "cancel"),
        _action("kill", "K", "Kill, with no grace", "kill"),
        _action("requeue", "r", "Requeue", "requeue"),
        _action("raise", "+ ]", "Priority up", "priority"),
        _action("lower", "- [", "Priority down"),
        _action("front", "t", "To the front of the queue", "front"),
        _action("hold", "h", "Hold or release", "hold"),
        _action("remove", "x delete", "Remove ended jobs and logs"),
        _action("pause", "p", "Pause or resume the queue", "pause"),
    ),
    "Table": (
        _action("open_log", "enter l", "Full-screen log", "log"),
        _action("pin", "o", "Pin or unpin a log pane", "pin"),
        _action("details", "d", "Details", "details"),
        _action("sweep", "w", "Sweep view", "sweep"),
        _action("filter", "/", "Filter as you type", "filter"),
        _action("sort", "s", "Sort by the next column", "sort"),
        _action("reverse", "S", "Reverse the order"),
        _action("mark", "space", "Mark or unmark", "mark"),
        _action("mark_all", "ctrl+a", "Mark all shown, or none"),
        _action("fold", "z", "Fold or unfold a sweep", "fold"),
        _action("fold_all", "Z", "Fold or unfold all sweeps"),
    ),
    "Logs": (
        _action("search", "/", "Search the whole log", "search"),
        _action("next_match", "n", "Next match", "next"),
        _action("previous_match", "N", "Previous match", "previous"),
        _action("follow", "f", "Follow the end, or stop", "follow"),
        _action("wrap", "W", "Wrap long lines", "wrap"),
        _action("earlier_attempt", "<", "Earlier attempt", "attempt"),
        _action("later_attempt", ">", "Later attempt"),
        _action("stderr", "E", "Stderr or stdout, where split"),
        _action("copy", "y", "Copy the lines on view", "copy"),
        _action("copy_path", "Y", "Copy the log's path"),
        _action("pager", "v", "Open in $PAGER", "pager"),
    ),
    "Sweep view": (
        _action("metric", "m", "Rank by the next metric", "metric"),
        _action("mark_rest", "M", "Mark trials from here down", "mark the rest"),
        _action("previous_sweep", "left <", "Previous sweep"),
        _action("next_sweep", "right >", "Next sweep", "next sweep"),
    ),
    "GPUs (Tab to them, or click)": (
        _action("choose_gpu", "enter space", "Show this GPU's jobs", "its jobs"),
        _action("toggle_gpu", "x", "Disable or enable this GPU", "disable/enable"),
    ),
    "Moving": (
        _action("up", "up k", "Up"),
        _action("down", "down j", "Down"),
        _action("left", "left", "Left"),
        _action("right", "right", "Right"),
        _action("page_up", "pageup ctrl+b", "Page up"),
        _action("page_down", "pagedown ctrl+f", "Page down"),
        _action("first", "g home", "To the top"),
        _action("last", "G end", "To the bottom"),
        _action("next_pane", "tab", "Next pane", "pane"),
        _action("previous_pane", "shift+tab", "Previous pane"),
        _action("back", "escape", "Back; clear marks and filters", "back"),
    ),
    "Everywhere": (
        _action("palette", ": ctrl+p", "Command palette", "commands"),
        _action("theme", "T", "Light or dark theme"),
        _action("repaint", "ctrl+l", "Repaint"),
        _action("help", "? f1", "Help", "help"),
        _action("quit", "q ctrl+c ctrl+q", "Quit; jobs carry on", "quit"),
    ),
}
ACTIONS = {action.name: action for section in SECTIONS.values() for action in section}
_KEY_NAMES = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc", "delete": "Del"}
_KEY_NAMES |= {"pageup": "PgUp", "pagedown": "PgDn"}


def key_name(key: str) -> str:
    return _KEY_NAMES.get(key) or (key if len(key) == 1 else key.title().replace("+", "-"))


def on_offer(handlers: Sequence[object]) -> Iterator[tuple[Action, Callable[[], Any]]]:
    """Nearest first."""
    seen = set()
    for handler in handlers:
        for action in ACTIONS.values():
            if action.name not in seen and (method := getattr(handler, f"do_{action.name}", None)):
                seen.add(action.name)
                yield action, method
