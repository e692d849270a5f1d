import json
import os
import select
import shlex
import sys
import termios

from gputui.system.processes import look_up
from tests.lab import GPUTUI, eventually

PYTHON = shlex.quote(sys.executable)


def queue(lab, *jobs, flags=()):
    """Submit these jobs, each a command or a job file's entry, with one command."""
    entries = [{"command": job} if isinstance(job, str) else job for job in jobs]
    return lab.submit("jobs:\n" + "".join(f"  - {json.dumps(entry)}\n" for entry in entries), *flags)


def ids_of(jobs):
    return [job["id"] for job in jobs]


def written(lab, name, lines=1):
    """The words of a file, once it has this many whole lines."""
    eventually(lambda: lab.read(name).count("\n") >= lines, lambda: f"{name}: {lab.read(name)!r}")
    return lab.read(name).split()


def pid_in(lab, name):
    return int(written(lab, name)[0])


def keeper_of(pid):
    return look_up(pid).parent


def using(mib, then="true"):
    """A command that takes memory on its simulated GPUs, and keeps it while `then` runs."""
    code = (
        f"import os; from gputui.devices.simulated import allocate; allocate({mib}, 50); os.system({then!r})"
    )
    return f"{PYTHON} -S -c {shlex.quote(code)}"


def refused(lab, *words, status=2, **more):
    """The one line that a failing command prints."""
    result = lab.run(*words, status=status, **more)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    assert line.startswith("gputui: ")
    return line


class Terminal:
    """A program on a pty that is its controlling terminal."""

    def __init__(self, lab, *words, program=GPUTUI, stalled=False):
        self.master, slave = os.openpty()
        if stalled:
            termios.tcflow(slave, termios.TCOOFF)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.child = lab.start(*words, program=["setsid", "--ctty", *program], **streams)
        os.close(slave)
        self.text = ""

    def _read(self):
        try:
            while select.select([self.master], [], [], 0)[0]:
                self.text += os.read(self.master, 65536).decode(errors="replace")
        except OSError:
            pass  # the other end has closed
        return self.text

    def shows(self, text):
        eventually(lambda: text in self._read(), lambda: f"{text!r} in {self.text!r}")

    def type(self, text):
        os.write(self.master, text.encode())

    def finish(self):
        eventually(lambda: (self._read(), self.child.poll() is not None)[1], "the program to end")
        self._read()
        self.close()
        return self.child.returncode

    def close(self):
        os.close(self.master)
