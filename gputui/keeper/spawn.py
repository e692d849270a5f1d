"""Starting a job's first process as if from the submitter's shell."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import errno
import os

from gputui.system.home import make_private_folder, open_private, write_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Order = dict[str, Any]  # made by backends.order

# Ignored signals are inherited: Python ignores SIGPIPE, nohup SIGHUP, a shell's & SIGINT.
_RESET = tuple(_signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP})
_PASSING = (errno.EAGAIN, errno.ENOMEM, errno.ENFILE)


class NoSpace(Exception):
    """The job is not at fault, and can be started later. With no text, it is the disk that is full."""


class CannotStart(Exception):
    pass


def spawn(order: Order, environment: dict[str, str]) -> int:
    logs: list[int] = []
    try:
        try:
            for path in order["logs"]:
                logs.append(open_private(path, os.O_WRONLY | os.O_APPEND))
            make_private_folder(order["folder"])
            for path, text, mode in order["files"]:
                write_private(path, os.fsencode(text))
                os.chmod(path, mode)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise NoSpace from None
            raise CannotStart(f"cannot write {error.filename}: {error.strerror}") from None
        try:
            return _spawn(order, environment, logs)
        except CannotStart as error:
            try:
                os.write(logs[-1], os.fsencode(f"gputui: {error}\n"))
            except OSError:
                pass
            raise
    finally:
        for log in logs:
            os.close(log)


def _spawn(order: Order, environment: dict[str, str], logs: list[int]) -> int:
    try:
        os.chdir(order["cwd"])
    except OSError as error:
        raise CannotStart(f"cannot enter {order['cwd']}: {error.strerror}") from None
    os.putenv("PATH", environment.get("PATH", os.defpath))  # posix_spawnp searches ours, not the job's
    os.umask(order["umask"])
    actions = [(os.POSIX_SPAWN_DUP2, logs[0], 1), (os.POSIX_SPAWN_DUP2, logs[-1], 2)]
    try:
        for argv in order["argvs"]:
            try:
                return os.posix_spawnp(
                    argv[0], argv, environment, file_actions=actions, setsid=True, setsigdef=_RESET
                )
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                if getattr(error, "errno", None) in _PASSING:  # or the whole queue would fail in a second
                    raise NoSpace(f"the system cannot start a process ({cause})") from None
                if isinstance(error, FileNotFoundError) and "/" not in argv[0]:
                    cause = "command not found"
        raise CannotStart(f"cannot start {argv[0][:200]}: {cause}")
    finally:
        os.umask(0o077)
        os.chdir("/")
