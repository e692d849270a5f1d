"""Keeps a log whole when its job opens /dev/stdout or /dev/stderr anew, which empties a file but not a pipe.

The pipe is read by a `cat` of its own, so the log does not depend on the keeper's life. That costs a process,
so only jobs whose command or scripts name those files get one.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import resource

_MOST_READ = 256 << 10
_MOST_SCRIPTS = 8


def reopens_its_output(argv: list[str], cwd: str) -> bool:
    text = os.fsencode(" ".join(argv))
    if b"./" not in text and b".sh" not in text:
        return _names_output(text)
    words = (word.strip(b"\"';") for word in text.split())
    scripts = [word for word in words if word.endswith(b".sh") or word.startswith(b"./")][:_MOST_SCRIPTS]
    texts = [text, *(_read(os.path.join(os.fsencode(cwd), script)) for script in scripts)]
    return any(map(_names_output, texts))


def _names_output(text: bytes) -> bool:
    return b"/dev/stdout" in text or b"/dev/stderr" in text or b"/fd/1" in text or b"/fd/2" in text


def _read(path: bytes) -> bytes:
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            return file.read(_MOST_READ)
    except (OSError, ValueError):
        return b""


def start_copier(log: int) -> int:
    """Makes `log` the descriptor of a pipe that leads to the file. Gives the pid of what copies it."""
    source, sink = os.pipe()
    try:
        pid = os.posix_spawn(
            "/bin/cat",
            ["cat"],
            {},
            file_actions=[(os.POSIX_SPAWN_DUP2, source, 0), (os.POSIX_SPAWN_DUP2, log, 1)],
            # At shutdown, it must outlast a job that prints while it saves.
            setsigmask=(_signal.SIGTERM, _signal.SIGHUP, _signal.SIGINT, _signal.SIGUSR1, _signal.SIGUSR2),
        )
        for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_CPU):  # the job's own may be higher than ours
            resource.prlimit(pid, limit, (resource.getrlimit(limit)[1],) * 2)
        os.dup2(sink, log, inheritable=False)
    finally:
        os.close(source)
        os.close(sink)
    return pid
