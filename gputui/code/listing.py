"""The files of a working tree, as git sees them. Nothing is written to the repository."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import select
import time

from gputui.code.choice import TOOLS_FOLDERS, untracked_code

MOST_FILES = 20_000
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C")
_FILES = ("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
_STATUS = ("status", "-z", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-uno")


class CannotRecord(Exception):
    """Its text says why."""


class TooLarge(CannotRecord):
    def __init__(self) -> None:
        super().__init__("it is too large, or its disk too slow; have git ignore folders of data and outputs")


class Listing:
    def __init__(self, paths: list[str], commit: str | None = None, dirty: bool = True) -> None:
        self.paths = paths  # a submodule or a nested repository is one of them
        self.commit = commit
        self.dirty = dirty


def list_repository(root: str, deadline: float) -> Listing:
    excluded = [f"--exclude={name}/" for name in TOOLS_FOLDERS]
    files, status = _ask_git(root, [[*_FILES, *excluded], list(_STATUS)], deadline)
    tracked = [line[2:] for line in files if line[0] != "?"]
    others = [line[2:] for line in files if line[0] == "?"]
    new = untracked_code(others, tracked)
    commit = next((line.split()[2] for line in status if line.startswith("# branch.oid ")), "(initial)")
    dirty = bool(new) or any(not line.startswith("#") for line in status)
    nested = [path[:-1] for path in others if path.endswith("/")]
    return Listing([*tracked, *new, *nested], None if commit == "(initial)" else commit, dirty)


def list_folder(root: str, deadline: float) -> Listing:
    """Outside git."""
    paths: list[str] = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in TOOLS_FOLDERS and not name.startswith(".")]
        paths += (os.path.join(folder, name)[len(root) :].lstrip("/") for name in names)
        if time.monotonic() > deadline:
            raise TooLarge
    return Listing(untracked_code(paths, []))


def _ask_git(root: str, questions: list[list[str]], deadline: float) -> list[list[str]]:
    """All at once. `subprocess` would take longer to import than git takes to answer."""
    # A git hook's variables would point at another repository, or at its index.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name
    }
    said: dict[int, bytearray] = {}  # each one's output, then its errors
    pids: list[int] = []
    try:
        for question in questions:
            pids.append(_start([*_GIT, root, *question], environment, said))
        _read_all(said, deadline)
    except BaseException:
        for pid in pids:
            os.kill(pid, _signal.SIGKILL)
        raise
    finally:
        for fd in said:
            os.close(fd)
        failed = [_has_failed(pid) for pid in pids]
    texts = [os.fsdecode(bytes(data)) for data in said.values()]
    if any(failed):
        raise CannotRecord(
            "git failed: " + texts[2 * failed.index(True) + 1].strip().partition("\n")[0][:200]
        )
    return [text.split("\0")[:-1] for text in texts[::2]]


def _start(argv: list[str], environment: dict[str, str], said: dict[int, bytearray]) -> int:
    pipes = [os.pipe(), os.pipe()]
    said.update({source: bytearray() for source, _ in pipes})
    actions = [(os.POSIX_SPAWN_DUP2, sink, stream) for stream, (_, sink) in enumerate(pipes, 1)]
    try:
        return os.posix_spawnp(argv[0], argv, environment, file_actions=actions)
    except FileNotFoundError:
        raise CannotRecord("git is not on the PATH") from None
    finally:
        for _, sink in pipes:
            os.close(sink)


def _read_all(said: dict[int, bytearray], deadline: float) -> None:
    poll, left = select.poll(), len(said)
    for fd in said:
        poll.register(fd, select.POLLIN)
    while left:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise TooLarge
        for fd, _ in poll.poll(seconds * 1000):
            said[fd] += (data := os.read(fd, 1 << 16))
            if not data:
                poll.unregister(fd)
                left -= 1


def _has_failed(pid: int) -> bool:
    try:
        return os.waitpid(pid, 0)[1] != 0
    except ChildProcessError:  # this program ignores SIGCHLD
        return False
