"""Which metric files are this attempt's. A wrong owner is worse than no metric, so each needs evidence.

Every job that runs for more than a moment loads this, so it imports little.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from itertools import groupby

from gputui.metrics.files.job_processes import JobProcesses
from gputui.metrics.files.outside_runs import OutsideRuns
from gputui.metrics.files.walk import USUAL_NAMES, Walk
from gputui.metrics.lightning import BANNER
from gputui.system.home import alone_path
from gputui.system.ranks import rank_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from gputui.metrics.files.given import Earlier, Glob, Namers

EVENTS, WANDB, TABLE = "events", "wandb", "table"
MOST_FILES = 256
_CLOCKS_LAG = 0.02  # seconds by which a file's time may lie before its writing
_LIGHTNINGS_TABLE = "metrics.csv"
_FOLDER_VARIABLES = ("WANDB_DIR", "TENSORBOARD_LOGDIR", "TENSORBOARD_LOGGING_DIR", "OUTPUT_DIR", "LOG_DIR")
_OUTPUT_WORDS = ("log", "out", "save", "run", "exp", "work", "root", "result", "tb", "tensorboard")
_UNCLAIMED = (
    "a metrics.csv in its folder was not read, since another run may have written it; "
    "install tensorboard, or name the file with --metrics-from"
)


def kind_of(name: str) -> str | None:
    if name.startswith("events.out.tfevents.") and not name.endswith(".profile-empty"):
        return EVENTS
    return WANDB if name.endswith(".wandb") else TABLE if name.endswith(".csv") else None


def _writer_of(path: str) -> tuple[int, bool, int | None]:
    """Read from an event file's name when it was begun, whether that was here, and by which pid."""
    second, _, rest = os.path.basename(path).removeprefix("events.out.tfevents.").partition(".")
    host = os.uname().nodename
    pid, _, serial = rest.removeprefix(f"{host}.").partition(".")
    has_pid = rest.startswith(f"{host}.") and pid.isdecimal() and serial[:1].isdecimal()
    is_here = rest == host or rest.startswith(f"{host}.")
    return int(second) if second.isdecimal() else 0, is_here, int(pid) if has_pid else None


def _changed_at(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0.0


def _start_of(path: str, size: int = 65536) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _first_entry_of(run: str) -> bytes:
    """Return the start of a W&B run's log: `2026-05-04 09:30:01,275 INFO MainThread:7808 [wandb_init.py…`."""
    return _start_of(f"{os.path.dirname(run)}/logs/debug.log", 200)


def _pid_of_run(run: str) -> int:
    pid = _first_entry_of(run).partition(b" [")[0].rpartition(b":")[2]
    return int(pid) if pid.isdigit() else 0


def _by_age(path: str) -> tuple[bool, bytes, str]:
    """An event file's name begins with its second, but a W&B run's is random. Folders break ties."""
    is_a_table = path.endswith(".csv")
    words = path if is_a_table else f"{os.path.basename(path)} {path}"
    first_entry = _first_entry_of(path) if path.endswith(".wandb") else b""
    pieces = ("".join(piece) for _, piece in groupby(words, str.isdecimal))
    return (
        is_a_table,
        first_entry,
        "".join(piece.zfill(20) if piece.isdecimal() else piece for piece in pieces),
    )


def _folders_named_in(words: list[str], cwd: str) -> list[str]:
    """Return the values of options such as `--logdir DIR` and `output_dir=DIR`."""
    folders = []
    for before, word in zip(["", *words], words, strict=False):
        option, equals, value = word.partition("=")
        if not equals:
            option, value = before if before.startswith("-") else "", word
        is_path = "/" in value or option.endswith(("dir", "path"))
        if is_path and any(part in option.lower() for part in _OUTPUT_WORDS) and "data" not in option.lower():
            folders.append(os.path.join(cwd, os.path.expanduser(value.strip("'\""))))
    return folders


class Finder:
    def __init__(
        self, cwd: str, job_folder: str, attempt: int, logs: list[str], since: float, processes: JobProcesses
    ) -> None:
        self.files: dict[str, str] = {}  # their paths and kinds, in the order found
        self.given: set[str] = set()  # those that the user named
        self._troubles: dict[str, None] = {}
        self._cwd, self._logs, self._since, self.processes = cwd, logs, since, processes
        self._own = os.path.join(os.path.realpath(job_folder), "")
        self._log_folder = os.path.realpath(os.path.dirname(logs[0]))
        self._alone_mark = alone_path(job_folder, attempt)
        self._walk = Walk(since, self._is_wanted)
        self._globs: list[Glob] = []
        self.earlier: dict[str, Earlier] = {}  # the tables that it names, as they were before it began
        self._namers: Namers | None = None
        self._is_a_rerun = attempt > 1
        self._roots = [os.path.join(os.path.realpath(cwd), "")]
        self._old_tables: set[str] = set()
        self._sizes: dict[str, int] = {}  # of the tables that are undecided, when first seen
        self._found_before: list[str] = []
        self._undecided: dict[str, None] = {}
        self._refused: set[str] = set()
        self._written: set[str] = set()  # the job has had these open
        self._outside_runs = OutsideRuns(cwd)
        self._last = self._saw_unclaimed = False
        self._walk.add_root(cwd)
        self._walk.add_root(job_folder)

    def take_hints(self, words: list[str], environment: Mapping[str, str], patterns: list[str]) -> None:
        """Take the command's words, its variables and `--metrics-from` as further places to look."""
        if patterns:
            from gputui.metrics.files.given import Glob

            self._globs = [Glob(os.path.join(self._cwd, pattern)) for pattern in patterns]
        named = [os.path.join(self._cwd, environment.get(name, "")) for name in _FOLDER_VARIABLES]
        given = [root for glob in self._globs for root in glob.roots]
        for folder in (*given, *named, *_folders_named_in(words, self._cwd)[:16]):
            self._walk.add_root(folder)
            self._roots.append(os.path.join(os.path.realpath(folder), ""))

    def before_the_start(self, patterns: list[str]) -> None:
        """Look at the files that the job names. The rows that they have already are not its own."""
        from gputui.metrics.files.given import Earlier, Namers

        paths = [os.path.join(self._cwd, pattern) for pattern in patterns]
        self._found_before = self._walk.look()
        for path in (*self._found_before, *map(os.path.realpath, paths)):
            if path.endswith(".csv") and self._is_given(path) and len(self.earlier) < MOST_FILES:
                with suppress(OSError):
                    self.earlier[path] = Earlier(path)
        with suppress(OSError):
            self._namers = Namers(f"{self._log_folder}/.tables", paths)

    def close(self) -> None:
        if self._namers:
            self._namers.close()

    def is_only_writer(self, path: str) -> bool:
        if path.startswith(self._own):
            return True
        if path not in self.given:
            return self.alone_since() is not None
        if not (self._namers and self._namers.has_company()):
            return True
        return path in self._written and not self.processes.another_job_writes(path)

    def writer_of(self, path: str) -> tuple[int, int]:
        """Return the pid and the rank of its writer; each is 0 where it is unknown."""
        pid = _pid_of_run(path) if self.files[path] == WANDB else _writer_of(path)[2] or 0
        return pid, (pid and rank_of(pid)) or self.processes.ranks.get(pid, 0)

    @property
    def troubles(self) -> list[str]:
        troubles = list(self._troubles)
        if self._saw_unclaimed and not self.files:
            troubles.append(_UNCLAIMED)
        if self._last and self._globs and not self.given:
            troubles.append("it wrote no event file, W&B file or CSV that --metrics-from names")
        return troubles

    def alone_since(self) -> float | None:
        """The scheduler marks a job whose folder no other job shares, and takes the mark away beforehand."""
        try:
            if os.path.basename(self._alone_mark) in os.listdir(self._own):  # NFS answers this afresh
                return float(_start_of(self._alone_mark))
        except (OSError, ValueError):
            pass
        return None

    def look(self, last: bool = False) -> None:
        self._last = last
        found, self._found_before = [*self._found_before, *self._walk.look(last)], []
        new = [path for path in found if self._is_news(path)]
        self._outside_runs.refresh(
            self.processes.refresh()
        )  # after the walk, so that whoever wrote what it found is known
        for folder in self.processes.folders():
            self._walk.add_root(folder)
        wants_all = any(not path.endswith(".csv") for path in new)
        for path in self.processes.written_files(wants_all) - self._written:
            new += self._follow_up(path)
        self._undecided.update(dict.fromkeys(new))
        for path in sorted(self._undecided, key=_by_age):
            self._decide(path)
        for path in list(self._undecided)[:-MOST_FILES]:
            del self._undecided[path]
        if last:
            self._walk.close()

    def _is_wanted(self, name: str) -> bool:
        if name.endswith(".csv"):
            return name == _LIGHTNINGS_TABLE or bool(self._globs)
        return kind_of(name) is not None

    def _is_given(self, path: str) -> bool:
        return any(glob.matches(path) for glob in self._globs)

    def _is_news(self, path: str) -> bool:
        if path in self.files or path in self._undecided or path in self._refused:
            return False
        if self._is_given(path):
            return path.endswith(".csv") or _changed_at(path) >= self._since - 1  # a table may be added to
        is_other_table = path.endswith(".csv") and os.path.basename(path) != _LIGHTNINGS_TABLE
        if path.endswith(_LIGHTNINGS_TABLE) and _changed_at(path) < self._since:
            self._old_tables.add(path)
        return not is_other_table and _changed_at(path) >= self._since - 1

    def _follow_up(self, written: str) -> list[str]:
        """Draw the conclusions from the job having this file open."""
        folder, name = os.path.split(written)
        if kind_of(name):
            self._written.add(written)
            return [written] if self._is_news(written) else []
        if name in ("debug.log", "debug-internal.log") and folder.endswith("/logs"):  # in a W&B run's folder
            self._written.add(written)
            self._walk.add_root(os.path.dirname(folder))
        elif name.endswith((".log", ".txt", ".jsonl")) and folder != self._log_folder:
            self._walk.add_root(folder)
        return []

    def _decide(self, path: str) -> None:
        kind = kind_of(os.path.basename(path))
        assert kind
        if self._is_given(path) or path.startswith(self._own):
            is_ours = self._is_really_given(path, kind)
        else:
            is_ours = {EVENTS: self._owns_events, WANDB: self._owns_run, TABLE: self._owns_table}[kind](path)
        if is_ours is None:
            return
        del self._undecided[path]
        if not is_ours:
            self._refused.add(path)
        elif len(self.files) >= MOST_FILES:
            self._refused.add(path)
            self._troubles[f"only its first {MOST_FILES} metric files are read"] = None
        else:
            self.files[path] = kind
            if self._is_given(path):
                self.given.add(path)

    # Each of these gives None while the answer may yet change.

    def _is_really_given(self, path: str, kind: str) -> bool | None:
        pid = _writer_of(path)[2] if kind == EVENTS else None
        if pid and self.processes.is_another_jobs(pid):
            return False
        if path in self.earlier:
            return self.earlier[path].differs_from(path) or None
        is_surely_new = path.startswith(self._own) and not self._is_a_rerun
        return (
            True
            if is_surely_new or _changed_at(path) >= self._since - (_CLOCKS_LAG if kind == TABLE else 0)
            else None
        )

    def _owns_events(self, path: str) -> bool | None:
        second, is_here, pid = _writer_of(path)
        if pid:
            return self.processes.had(pid, second) or path in self._written
        if path not in self._written:
            return self._only_we_can_own(path) if is_here and second >= self._since - 1 else None
        # tensorboardX names a file by its second alone, so two jobs may both write to one.
        if self.processes.another_job_writes(path):
            self._troubles["another job writes to its event file too; give each a folder of its own"] = None
            return False
        return True if self._last or time.time() > second + 1.2 else None

    def _owns_run(self, path: str) -> bool | None:
        logs = f"{os.path.dirname(path)}/logs"
        if not self._written.isdisjoint((path, f"{logs}/debug.log", f"{logs}/debug-internal.log")):
            return True
        # A run may begin and end between two looks. Its log names the pid, though not the host.
        if not (pid := _pid_of_run(path)) or self.processes.on_slurm:
            return None
        return True if self.processes.had(pid, int(_changed_at(f"{logs}/debug.log"))) else None

    def _owns_table(self, path: str) -> bool | None:
        if path in self._written and not self.processes.another_job_writes(path):
            return True
        folder = os.path.dirname(path)
        if any(os.path.dirname(file) == folder for file in self.files):
            return not any(os.path.dirname(file) == folder for file in self._refused)
        if _changed_at(path) <= self._since:
            return None
        runs_lightning = any(BANNER.encode() in _start_of(log) for log in self._logs)
        is_likelier_ours = runs_lightning or not self._outside_runs.is_any_open  # however idle that looks
        if is_likelier_ours and self._only_we_can_own(path) and self._looks_written(path, runs_lightning):
            return True
        self._saw_unclaimed |= runs_lightning
        return None

    def _looks_written(self, path: str, runs_lightning: bool) -> bool:
        """Tell it from a copy: it has been seen to grow, or is where a logger would put it and has no
        twin.
        """
        start = _start_of(path)
        if len(start) > self._sizes.setdefault(path, len(start)):
            return True
        below = (path[len(root) :].split("/") for root in self._roots if path.startswith(root))
        is_in_place = runs_lightning or any(
            not parts[1:] or parts[0] in USUAL_NAMES or parts[0].startswith("version_") for parts in below
        )
        series = (
            os.path.dirname(os.path.dirname(path)) if "/version_" in path else None
        )  # a rerun's twin is there
        twins = (old for old in self._old_tables - {path} if os.path.dirname(os.path.dirname(old)) != series)
        return is_in_place and not any(_start_of(old) == start for old in twins)

    def _only_we_can_own(self, path: str) -> bool | None:
        """It has changed at a time when no other job, and no run by hand, was at work in the folder."""
        since = self.alone_since()
        return (
            True
            if since is not None and _changed_at(path) > max(since, self._outside_runs.last_busy)
            else None
        )
