"""What a steering command did, and what it would not do, in words."""

from __future__ import annotations

from collections import Counter
from typing import Any

from gputui.core import states
from gputui.core.units import plural
from gputui.display.jobs import count_states, id_ranges

_WORDS = {
    "cancel": ("cancelled", "only running and waiting jobs can be cancelled"),
    "requeue": ("requeued", "only ended jobs, or running ones that are named, can be requeued"),
    "hold": ("held", "only queued jobs can be held"),
    "release": ("released", "only held jobs can be released"),
    "priority": ("set the priority of", "only waiting and running jobs have a priority"),
    "front": ("moved to the front:", "only waiting jobs can be moved to the front"),
    "edit": ("edited", "only waiting jobs can be edited"),
    "remove": ("removed", "only ended jobs can be removed"),
}
# States in which a verb has nothing left to do, so that asking for it is no error.
ALREADY_DONE = {
    "cancel": states.ENDED,
    "hold": (states.HELD,),
    "release": (states.QUEUED, states.RUNNING),
    "requeue": states.WAITING,
}


def jobs_in_words(ids: list[int]) -> str:
    return f"job {ids[0]}" if len(ids) == 1 else f"{plural(len(ids), 'job')} ({id_ranges(ids)})"


def what_was_done(action: str, answer: dict[str, Any]) -> str | None:
    if not answer["done"]:
        return None
    words = f"{_WORDS[action][0]} {jobs_in_words(answer['done'])}"
    if action == "priority" and len(answer["priorities"]) == 1:
        words += f" to {answer['priorities'][0]}"
    if answer.get("revived"):
        words += f", and the skipped {jobs_in_words(answer['revived'])}"
    return words


def what_was_refused(action: str, answer: dict[str, Any]) -> str | None:
    refused = answer["refused"]
    if not refused:
        return None
    if len(refused) > 1:
        counts = count_states(Counter(state for _, state in refused))
        return f"left {plural(len(refused), 'job')} alone ({counts}): {_WORDS[action][1]}"
    [(job, state)] = refused
    if action == "remove" and state == states.LOST:
        return f"job {job} is lost, but its processes still run; cancel it first"
    if action == "requeue" and state in states.WAITING:
        return f"job {job} is {state} already"
    has = f"has ended ({state})" if state in states.ENDED else f"is {state}"
    return f"job {job} {has}; {_WORDS[action][1]}"
