"""Turning the add form into jobs. A matrix or a file may be huge, so a child process does that."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

from gputui.client.connection import Client, current_folder
from gputui.core.errors import InputError, QueueError
from gputui.jobfiles import plan_commands, plan_files
from gputui.system.home import Home
from gputui.system.processes import python_command

Answer = dict[str, Any]  # count, commands (the first few), notices; and first, once queued
SHOWN = 6
MOST_TRIED = 500  # a larger plan is not put through the scheduler just for a preview


def job_file(command: str) -> str | None:
    """The file that the command field names, if it is one to read rather than to run."""
    path = os.path.expanduser(command.strip())
    if not os.path.isfile(path) or path.endswith(".py"):
        return None
    return (
        path if path.endswith((".yaml", ".yml", ".txt", ".sbatch")) or not os.access(path, os.X_OK) else None
    )


def _carry_out(home: Home, command: str, options: dict[str, Any], dry_run: bool) -> Answer:
    if path := job_file(command):
        plan = plan_files(
            [os.path.join(".", path) if path == "-" else path], options, current_folder(), os.environ
        )
    else:
        plan = plan_commands([command], options, current_folder())
    answer: Answer = {
        "count": len(plan["jobs"]),
        "commands": [job[1] for job in plan["jobs"][:SHOWN]],
        "notices": plan["notices"],
    }
    if not dry_run or answer["count"] <= MOST_TRIED:
        queued = Client(home).submit(plan, dry_run)
        answer.update(notices=queued["notices"], first=queued["first"], job=(queued.get("jobs") or [None])[0])
    return answer


class Draft:
    def __init__(self, home: Home, command: str, options: dict[str, Any]) -> None:
        self._home, self._command, self._options = home, command, options
        self._child: subprocess.Popen[bytes] | None = None
        self._dropped = False

    def drop(self) -> None:
        """Its preview is no longer wanted."""
        self._dropped = True
        if self._child:
            self._child.kill()

    def run(self, dry_run: bool) -> Answer:
        home = self._home
        if self._dropped:
            raise QueueError("dropped")
        if "matrix" not in self._options and not job_file(self._command):
            return _carry_out(home, self._command, self._options, dry_run)
        request = [home.folder, home.settings, home.simulate, self._command, self._options, dry_run]
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            python_command(__name__),
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        output = self._child.communicate(json.dumps(request).encode())[0]
        answer: Answer = (
            json.loads(output) if self._child.returncode == 0 else {"error": "it could not be read"}
        )
        if "error" in answer:
            raise InputError(answer["error"])
        return answer


def main() -> None:
    folder, settings, simulate, *request = json.load(sys.stdin)
    try:
        answer = _carry_out(Home(folder, settings, simulate), *request)
    except (InputError, QueueError) as error:
        answer = {"error": str(error)}
    json.dump(answer, sys.stdout)
