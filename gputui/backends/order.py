"""What a keeper is told to run, and what its result means."""

from __future__ import annotations

import os
import re
import signal
from typing import Any

from gputui.core.jobs import Job, Outcome
from gputui.core.states import CANCELLED, FAILED, QUEUED, SUCCEEDED, TIMEOUT
from gputui.core.units import format_duration, plural
from gputui.output.failure import diagnose
from gputui.store.loading import Recipe
from gputui.system.disk import EMPTY_FOLDER
from gputui.system.home import job_folder, log_path
from gputui.system.processes import BASH

Order = dict[str, Any]
PARAMS_FILE = "${GPUTUI_JOB_DIR}/params.json"
_PLAIN = re.compile(r"[\w./+-]+( +[\w./:,@%+=-]+)*", re.ASCII)
# Words that bash takes for its own even where a program has that name.
_SHELL_WORDS = re.compile(
    "alias|bg|cd|command|echo|enable|fc|fg|getopts|hash|help|history|jobs|kill|let|local|logout|printf|pwd|"
    "read|select|set|source|test|time|times|type|ulimit|umask|unalias|wait"
)


def log_paths(root: str, job: Job, recipe: Recipe) -> list[str]:
    streams = (False, True) if recipe.options.get("split_stderr") else (False,)
    return [log_path(root, job.id, job.attempt, stderr) for stderr in streams]


def make_order(job: Job, recipe: Recipe, root: str, grace: float) -> Order:
    """Without a word on devices, which is the backend's to add."""
    folder, command = job_folder(root, job.id), recipe.command
    variables = {
        "PWD": recipe.cwd,
        **recipe.env,
        "GPUTUI_JOB_ID": str(job.id),
        "GPUTUI_ATTEMPT": str(job.attempt),
        "GPUTUI_JOB_DIR": folder,
    }
    if "PYTHONUNBUFFERED" not in recipe.environment:
        variables.setdefault("PYTHONUNBUFFERED", "1")
    if recipe.options.get("sbatch_script") and "SLURM_ARRAY_TASK_ID" in variables:
        # Each task is a job of its own, on Slurm too, so the sweep stands for the array.
        variables["SLURM_ARRAY_JOB_ID"] = job.family.key.removeprefix("sweep:").partition(".")[0]
    files = []
    if "GPUTUI_PARAMS_JSON" in recipe.env and isinstance(command, list):
        files.append((f"{folder}/params.json", recipe.env["GPUTUI_PARAMS_JSON"], 0o600))
        command = [f"{folder}/params.json" if word == PARAMS_FILE else word for word in command]
    if "script" in recipe.options and isinstance(command, list):
        command = [*command[:-1], "-c", recipe.options["script"], command[-1]]
    return {
        "job": job.id,
        "attempt": job.attempt,
        "argvs": [command] if isinstance(command, list) else _ways_to_run(command, recipe),
        "cwd": recipe.cwd,
        "umask": recipe.umask,
        "logs": log_paths(root, job, recipe),
        "folder": folder,
        "files": files,
        "set": variables,
        "timeout": job.spec.timeout,
        "grace": grace,
        "pattern": recipe.options.get("pattern"),
    }


def _ways_to_run(line: str, recipe: Recipe) -> list[list[str]]:
    """A line that bash would only split and run is run without it, which halves the cost of a launch."""
    in_bash = [BASH, "-c", "--", line]
    if not _PLAIN.fullmatch(line):
        return [in_bash]
    words = line.split()
    for name in ("BASH_ENV", f"BASH_FUNC_{words[0]}%%"):
        if name in recipe.environment or name in recipe.env:
            return [in_bash]
    return [in_bash] if _SHELL_WORDS.fullmatch(words[0]) else [words, in_bash]


def outcome_of(job: Job, result: dict[str, Any], logs: list[str]) -> Outcome:
    """`result` is a keeper's. Its `stopped` may be "cancelled" or "timeout"; any other is not looked at."""
    status, stopped = result.get("status"), result.get("stopped")
    state, reason, out_of_memory = FAILED, result.get("error"), False
    if stopped == "timeout":
        state, reason = TIMEOUT, f"timed out after {format_duration(job.spec.timeout or 0)}"
    elif stopped == "cancelled":
        state, reason = CANCELLED, "stopped to be requeued" if job.intent == QUEUED else None
    elif status == 0:
        state = SUCCEEDED
    elif status is not None:
        out_of_memory, cause = diagnose(logs)
        reason = cause if out_of_memory or (cause and status > 0) else _status_in_words(status)
    return Outcome(
        state,
        result["ended_at"],
        result["started_at"],
        status if status is not None and status >= 0 else None,
        -status if status is not None and status < 0 else None,
        reason,
        out_of_memory,
        peak_ram=result["max_rss"] or None,
        cpu_time=result["cpu_time"],
    )


def notes_of(result: dict[str, Any]) -> dict[str, object]:
    """Columns to record beside the outcome; for most short jobs, none."""
    notes: dict[str, object] = {}
    if result.get("disk", 0) > EMPTY_FOLDER:
        notes["disk"] = result["disk"]
    if result.get("left_behind"):
        notes["warning"] = f"{plural(result['left_behind'], 'process')} that it left behind had to be stopped"
    elif "unread" in result:
        notes["warning"] = f"its progress could not be read: {result['unread']}"
    return notes


def _status_in_words(status: int) -> str:
    if status > 0:
        return f"exit code {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    return f"killed by {name}" + (" (out of RAM?)" if name == "SIGKILL" else "")


def add_slurm_stand_ins(order: Order, job: Job, recipe: Recipe) -> None:
    """What an sbatch script expects to find, for running it without Slurm."""
    with open(os.path.join(os.path.dirname(__file__), "srun.sh")) as file:
        order["files"].append((f"{order['folder']}/.bin/srun", file.read(), 0o700))
    node, variables = os.uname().nodename, order["set"]
    path = variables.get("PATH", recipe.environment.get("PATH", os.defpath))
    variables.update(
        PATH=f"{order['folder']}/.bin:{path}",
        SLURM_JOB_ID=str(job.id),
        SLURM_JOB_NAME=recipe.name or "",
        SLURM_SUBMIT_DIR=recipe.environment.get("PWD", recipe.cwd),
        SLURM_JOB_NODELIST=node,
        SLURMD_NODENAME=node,
        SLURM_JOB_NUM_NODES="1",
        SLURM_CPUS_PER_TASK=str(recipe.options.get("cpus") or 1),
        SLURM_GPUS_ON_NODE=str(job.need.gpus),
    )
