"""A job in words."""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from gputui.display.code import code_in_words
from gputui.logs.text import printable
from gputui.model import states
from gputui.model.causes import ForRequeue, NotFinite, Preempted, Pruned
from gputui.model.ids import number_of
from gputui.model.option_types import SLURM, Command
from gputui.model.records import AttemptRecord, Counts, Dependency, JobRecord
from gputui.model.units import (
    format_amount,
    format_duration,
    format_number,
    format_percent,
    format_size,
    format_step,
    plural,
)
from gputui.shell.syntax import is_assignment
from gputui.sweeps.config import logged_by

MOST_SOURCES = 8
_MOST_RUNS = 10
_FOLDER_OF_PROGRAM = re.compile(r"^((?:\w+=\S* )*)(?:/|~/|\.?venv/)(?:[\w.+@-]+/)*(?=[\w.+@-]+(?: |$))")
_FROZEN = "frozen; its memory stays taken"
_STOPPING = {
    ForRequeue.kind: "stopping, to be requeued",
    Preempted.kind: "stopping, to make way for another job",
    Pruned.kind: "stopping, since it was pruned",
    NotFinite.kind: "stopping, since it has diverged",
}


def command_line(command: Command) -> str:
    if isinstance(command, str):
        return command
    variables = [word.partition("=") for word in takewhile(is_assignment, command)]
    assignments = [f"{name}={shlex.quote(value)}" for name, _, value in variables]
    return " ".join([*assignments, *map(shlex.quote, command[len(variables) :])])


def label(job: JobRecord) -> str:
    """Return what tells it from its neighbours: a trial's parameters, else its name, else its command."""
    name, params = job.name, job.params
    if job.is_undrawn and job.sweep and "best_of" not in job.options:
        return printable(f"{job.sweep}: {'never' if job.ended_at else 'not yet'} drawn")
    has_own_name = name is not None and name != job.sweep
    names_its_values = has_own_name and all(value in (name or "") for value in params.values())
    if params and not names_its_values:
        name = " ".join([name or job.sweep or "", *(f"{key}={value}" for key, value in params.items())])
    elif name and name == job.sweep:
        name = f"{name}: {_brief(job.command)}"
    return printable((name or _brief(job.command))[:400].strip())


def _brief(command: Command) -> str:
    return _FOLDER_OF_PROGRAM.sub(r"\1", command_line(command))


def seconds_run(job: AttemptRecord, now: float) -> float | None:
    return None if job.started_at is None else max(0, (job.ended_at or now) - job.started_at)


def place(job: JobRecord) -> str:
    """Return the GPUs that it has, or had."""
    devices = ",".join(job.devices)
    if job.node:
        return printable(f"{job.node}:{devices}" if devices else job.node)
    return devices or ("cpu" if not job.gpus else "")


def asked_gpus(job: JobRecord) -> str:
    options, memory = job.options, job.gpu_memory
    if not job.gpus:
        return "no GPU"
    words = plural(job.gpus, "GPU")
    if memory is not None:
        words += f", {format_size(memory)} of memory" if isinstance(memory, int) else ", memory auto"
    if options.get("jobs_per_gpu", 1) > 1:
        words += f", 1/{options['jobs_per_gpu']} share"
    return words + (f", only on {','.join(options['on'])}" if "on" in options else "")


def note(job: JobRecord, with_slurm_id: bool = True) -> str:
    """Return why it waits or failed, and whatever else deserves a look. A row cuts off the end."""
    parts = [_FROZEN] if job.frozen else ["over; its output is still being read"] if job.is_being_read else []
    if with_slurm_id and job.slurm_id and job.state in states.ACTIVE:
        parts.append(f"Slurm {job.slurm_id}")
    again = (
        f"attempt {job.attempt}" if job.attempt > 1 and job.state in (states.RUNNING, states.QUEUED) else ""
    )
    if again and job.ran_out_of_memory:
        again += ", after running out of memory"
    if job.stop_cause and job.state not in states.ENDED:
        parts.append(_STOPPING.get(job.stop_cause, "stopping"))
    elif job.ran_out_of_memory:
        parts.append(again)
        again = ""
    if job.reason and job.reason != job.state:
        parts.append(job.reason)
    parts += [job.warning or "", _code_note(job), again]
    if job.metrics_attempt != job.attempt:
        parts.append(f"metrics of attempt {job.metrics_attempt}")
    parts += [" ".join(f"#{tag}" for tag in job.tags), job.note or ""]
    return printable("; ".join(filter(None, parts))[:600])


def _code_note(job: JobRecord) -> str:
    if job.missed_edits:
        return f"other code: it may have read {', '.join(job.missed_edits)} as edited after it was submitted"
    if job.code_changed:
        return "its code changed while it waited"
    return "older code" if job.has_older_code else ""


def ending(attempt: AttemptRecord) -> str:
    how = ""
    if attempt.exit_code:
        how = f"exit code {attempt.exit_code}"
    elif attempt.signal:
        how = f"signal {attempt.signal}"
    word = attempt.shown_state if isinstance(attempt, JobRecord) else attempt.state
    return word + (f" ({how})" if how and word in states.ALL else "")


def clock(moment: float) -> str:
    return time.strftime("%F %T", time.localtime(moment))


def when(moment: float, now: float) -> str:
    """Word it briefly, and the same from one second to the next."""
    then, today = time.localtime(moment), time.localtime(now)
    if then[:3] == today[:3]:
        return time.strftime("%H:%M", then)
    return time.strftime(
        "%a %H:%M" if now - moment < 6 * 86400 else "%d %b" if then[0] == today[0] else "%F", then
    )


def roughly(seconds: float) -> str:
    """Return an estimate, with no more digits than it deserves."""
    unit = 5 if seconds < 60 else 60 if seconds < 3600 else 600 if seconds < 86400 else 3600
    return format_duration(max(1, round(seconds / unit)) * unit)


def pairs(values: Mapping[str, str | float]) -> str:
    return " ".join(
        f"{key}={value if isinstance(value, str) else format_number(value)}" for key, value in values.items()
    )


def id_ranges(ids: Iterable[int], most: int = 6) -> str:
    """Write them like `1-4, 7, 9-12`."""
    runs: list[list[int]] = []
    for job_id in sorted(ids):
        if runs and runs[-1][1] == job_id - 1:
            runs[-1][1] = job_id
        else:
            runs.append([job_id, job_id])
    words = [str(first) if first == last else f"{first}-{number_of(last)}" for first, last in runs[:most]]
    return ", ".join(words) + (", ..." if len(runs) > most else "")


def count_states(counts: Counts) -> str:
    return ", ".join(f"{counts[state]:,} {state}" for state in states.SHOWN if counts.get(state))


def _asked(job: JobRecord) -> str:
    options = job.options
    counted = {"cpus": options.get("cpus"), "ram": options.get("ram"), **options.get("resource", {})}
    parts = [asked_gpus(job), *(format_amount(name, amount) for name, amount in counted.items() if amount)]
    if "timeout" in options:
        parts.append(f"timeout {format_duration(options['timeout'])}")
    if options.get("retries"):
        parts.append(f"retries {options['retries']}")
    parts += [word for word in ("preemptible", "tty") if options.get(word)]
    if options.get("snapshot") is False:
        parts.append("no snapshot")
    return ", ".join(parts)


def _used(job: JobRecord) -> str:
    parts = []
    if job.peak_gpu_memory:
        parts.append(f"{format_size(job.peak_gpu_memory)} of GPU memory")
    if job.peak_ram:
        parts.append(f"{format_size(job.peak_ram)} of RAM")
    if job.cpu_time:
        parts.append(f"{format_duration(job.cpu_time)} of CPU time")
    return ", ".join(parts)


def _as_submitted(job: JobRecord) -> Iterator[tuple[str, str | None]]:
    for index, line in enumerate(command_line(job.command).split("\n")):
        yield "" if index else "command", line
    yield from (("host", job.host), ("folder", job.cwd), ("sweep", job.sweep), ("params", pairs(job.params)))
    yield "config", pairs(logged_by(job))[:2000]
    if code := job.recorded_code:
        yield "code", code_in_words(code)
    if job.code_changed and job.submitted_code:
        yield "", f"changed since it was submitted, with {code_in_words(job.submitted_code)}"
    if job.missed_edits:
        yield "", _code_note(job)
    elif job.has_older_code:
        yield "", "older than what is on the disk; `gputui edit --this-code` gives it today's"
    yield "priority", str(job.priority)
    if job.backend == SLURM:
        parts = [
            job.slurm_id and f"job {job.slurm_id}",
            job.options.get("partition"),
            job.options.get("account"),
        ]
        yield "slurm", ", ".join(filter(None, parts)) or "not submitted yet"
    yield "asked", _asked(job)


def _as_run(job: JobRecord, dependencies: list[Dependency]) -> Iterator[tuple[str, str | None]]:
    now, booked = time.time(), job.booked_gpu_memory
    if job.devices:
        yield "given", f"GPU {place(job)}" + (f", {format_size(booked)} booked" if booked else "")
    else:
        yield "node", job.node
    yield "used", _used(job)
    for label, success, jobs in dependencies:
        yield "after" if success else "after any", f"{label} (job {id_ranges(jobs)})"
    if job.progress is not None:
        left = job.seconds_left(now)
        yield "progress", format_percent(job.progress) + (f", {format_duration(left)} left" if left else "")
    earlier = f" (of attempt {job.metrics_attempt})" if job.metrics_attempt != job.attempt else ""
    yield "metrics", pairs(job.metrics) + earlier
    for heading, moment in (
        ("submitted", job.submitted_at),
        ("started", job.started_at),
        ("ended", job.ended_at),
    ):
        yield heading, clock(moment) if moment else None
    if (ran := seconds_run(job, now)) is not None:
        yield from (("time", format_duration(ran)), ("log", job.log), ("stderr", job.stderr_log))


def details(
    job: JobRecord, attempts: list[AttemptRecord], dependencies: list[Dependency], origins: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Return headings and their texts. A heading is empty where the last one goes on."""
    reason = None if job.reason == job.state else job.reason
    rows = [
        ("name", job.name),
        ("state", f"{ending(job)}, {_FROZEN}" if job.frozen else ending(job)),
        ("reason", reason),
        ("warning", job.warning),
        ("tags", ", ".join(job.tags)),
        ("note", job.note),
    ]
    rows += [*_as_submitted(job), *_as_run(job, dependencies)]
    sources: dict[str, list[str]] = {}
    for name, origin in origins.items():
        sources.setdefault(origin, []).append(name)
    for index, (origin, names) in enumerate(list(sources.items())[:MOST_SOURCES]):
        rows.append(("" if index else "read from", f"{', '.join(names[:6])}: {origin}"))
    rows.append(("runs", _runs_in_words(job)))
    if job.attempt > 1:
        rows += [("" if index else "attempts", _attempt(attempt)) for index, attempt in enumerate(attempts)]
    return [(heading, printable(text)) for heading, text in rows if text]


def _runs_in_words(job: JobRecord) -> str | None:
    if not (starts := job.run_starts):
        return None
    name = max(starts, key=lambda name: len(starts[name]))
    steps = [format_step(step) for step, _ in starts[name]]
    some = ", ".join(steps[:_MOST_RUNS]) + (", ..." if steps[_MOST_RUNS:] else "")
    return f"{len(steps)} trainings share its curves, and in {name} they begin at steps {some}"


def _attempt(attempt: AttemptRecord) -> str:
    words = f"{attempt.attempt}: {ending(attempt)}, {format_duration(seconds_run(attempt, time.time()) or 0)}"
    if attempt.devices:
        words += f" on GPU {','.join(attempt.devices)}"
    return ": ".join(filter(None, (words, attempt.reason, pairs(attempt.metrics))))
