"""Records the code of the jobs in a plan, and never keeps their submitter waiting for long."""

from __future__ import annotations

import _thread
import os
import time

from gputui.code.sources import named_scripts, telling_words, working_tree
from gputui.model.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.code.recording import Source
    from gputui.model.code import Code
    from gputui.model.plan import Plan
    from gputui.system.home import Home

PATIENCE = 3.0
PATIENCE_FOR_A_SNAPSHOT = 15.0
LEFT_ALONE = 600.0  # seconds for which a tree that took too long is not tried again
MOST_COMMANDS = 500  # that name different scripts


class CodeRecorder:
    """Until it is closed, `rm` frees nothing that it has recorded."""

    def __init__(self, home: Home, plan: Plan) -> None:
        self._home, self._plan = home, plan
        self._is_needed = any(group["options"].get("snapshot") for group in plan["groups"])
        self._lock: int | None = None
        self._troubles: list[str] = []

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)

    def record(self) -> None:
        """Fills in the plan's `codes`."""
        positions: dict[Source, int] = {}
        sources = [source and positions.setdefault(source, len(positions)) for source in self._sources()]
        if not positions:
            return
        codes = self._in_time(list(positions))
        self._plan["codes"], self._plan["code_of"] = codes, sources
        if self._troubles and self._is_needed:
            raise InputError(f"snapshot: {self._troubles[0]}")
        self._plan["notices"] += self._troubles[:3]

    def _sources(self) -> list[Source | None]:
        jobs, groups = self._plan["jobs"], self._plan["groups"]
        real = {cwd: os.path.realpath(cwd) for cwd in set(jobs["cwd"])}
        trees: dict[str, Source] = {cwd: (tree, None) for cwd in real if (tree := working_tree(real[cwd]))}
        known: dict[tuple[str, tuple[str, ...]], Source | None] = {}

        def outside_git(cwd: str, command: str | list[str], group: int) -> Source | None:
            if groups[group]["options"].get("snapshot"):
                return real[cwd], None
            key = cwd, telling_words(command)
            if key[1] and key not in known and len(known) < MOST_COMMANDS:
                scripts = named_scripts(command, real[cwd])
                known[key] = (real[cwd], scripts) if scripts else None
            return known.get(key)

        each = zip(jobs["cwd"], jobs["command"], jobs["group"], strict=True)
        return [trees.get(cwd) or outside_git(cwd, command, group) for cwd, command, group in each]

    def _in_time(self, sources: list[Source]) -> list[Code | None]:
        """On a thread, since a disk that hangs cannot be interrupted."""
        import fcntl

        from gputui.code.listing import TooLarge
        from gputui.code.vault import Vault

        patience = PATIENCE_FOR_A_SNAPSHOT if self._is_needed else PATIENCE
        deadline, codes, done = time.monotonic() + patience, list["Code | None"](), _thread.allocate_lock()
        self._home.prepare()
        try:
            self._lock = Vault(self._home.code).lock("use", fcntl.LOCK_SH)
        except OSError:
            pass  # then nothing can be written there either, which is told below

        def work() -> None:
            try:
                for source in sources:
                    codes.append(self._one(source, deadline))
            finally:
                done.release()

        done.acquire()
        _thread.start_new_thread(work, ())
        done.acquire(timeout=patience + 0.5)
        found = list(codes)
        if missing := sources[len(found) :]:
            self._troubles.append(_not_recorded(missing[0], TooLarge()))
        return found + [None] * len(missing)

    def _one(self, source: Source, deadline: float) -> Code | None:
        from gputui.code.listing import CannotRecord, TooLarge
        from gputui.code.recording import Recording
        from gputui.code.vault import Vault

        vault = Vault(self._home.code)
        mark = vault.note_path("too large", *source)
        try:
            if (
                not self._is_needed
                and os.path.exists(mark)
                and time.time() < os.path.getmtime(mark) + LEFT_ALONE
            ):
                raise TooLarge
            began = time.monotonic()
            try:
                return Recording(vault, source, deadline).code
            except TooLarge:
                if time.monotonic() - began > PATIENCE / 2:
                    vault.write(mark, b"")
                raise
        except (CannotRecord, OSError) as error:
            self._troubles.append(_not_recorded(source, error))
            return None


def _not_recorded(source: Source, error: Exception) -> str:
    return f"the code in {source[0]} was not recorded: {getattr(error, 'strerror', None) or error}"
