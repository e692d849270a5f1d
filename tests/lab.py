"""A throw-away queue, driven from outside as a user would drive it."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from gputui.cli.listing import as_public
from gputui.client.queue import QueueClient
from gputui.model import actions
from gputui.model.errors import NotRunning, QueueError
from gputui.model.states import ENDED
from gputui.system.home import Home
from gputui.system.processes import all_processes, look_up, read_proc, send_signals

ROOT = Path(__file__).parent.parent
GPUTUI = [sys.executable, "-m", "gputui"]
PATIENCE = 60
_STARTED = look_up(os.getpid()).started


def eventually(condition, what="the condition", patience=PATIENCE):
    """The first true value of `condition()`."""
    deadline, pause = time.monotonic() + patience, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(pause := min(0.1, pause * 1.5))
    return value


def is_alive(pid):
    process = look_up(pid)
    return bool(process and process.alive)


def clean_environment():
    """Ours, without anything that would point at the user's queue or narrow the GPUs."""
    dropped = ("GPUTUI_", "CUDA_", "XDG_", "NO_COLOR", "PYTHONUNBUFFERED", "PYTHONDONTWRITE", "TMUX")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    environment["DBUS_SYSTEM_BUS_ADDRESS"] = "unix:path=/nonexistent"  # no test may turn lingering on
    return {**environment, "PYTHONPATH": str(ROOT), "LC_ALL": "C.UTF-8"}


def delete_folder(path):
    """A live queue may write there meanwhile, so one pass may not be enough."""

    def is_gone():
        shutil.rmtree(path, ignore_errors=True)
        return not os.path.exists(path)

    eventually(is_gone, f"the deletion of {path}")


class Lab:
    def __init__(self, folder, settings="simulate: 2x24G"):
        self.folder = Path(folder)
        self.work = self.folder / "work"
        self.work.mkdir(parents=True)
        state = self.folder / "state"
        state.mkdir()
        self.claims = self.folder / "claims"
        self.claims.mkdir()
        self.home = Home(str(state), str(state / "config.yaml"))
        self.env = {**clean_environment(), "GPUTUI_HOME": str(state), "PWD": str(self.work)}
        self.program, self.as_user = GPUTUI, {}
        self._children = []
        self.settings(settings)

    def settings(self, text):
        """Eight CPUs, a short grace and claims of its own, unless the text says otherwise."""
        defaults = ["cpus: 8", "kill_grace: 0.5s"]
        if self.claims:
            defaults.append(f"claims_dir: {json.dumps(str(self.claims))}")
        usual = [line for line in defaults if line.split()[0] not in text]
        draft = Path(f"{self.home.settings}.new")
        draft.write_text("\n".join([*usual, text, ""]))
        draft.replace(self.home.settings)

    def write(self, name, text):
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        (self.work / name).write_text(text)
        return name

    def read(self, name):
        path = self.work / name
        return path.read_text() if path.exists() else ""

    # Commands

    def run(self, *words, status=0, env=None, **more):
        """Run gputui, and check its exit status unless that is None."""
        more = {"cwd": self.work, "text": True, "errors": "surrogateescape", **self.as_user, **more}
        if not more["text"]:
            del more["errors"]
        result = subprocess.run(
            [*self.program, *map(str, words)],
            env={**self.env, **(env or {})},
            capture_output=True,
            timeout=PATIENCE * 2,
            **more,
        )
        assert status in (None, result.returncode), (words, result.returncode, result.stdout, result.stderr)
        assert "Traceback" not in str(result.stderr), result.stderr
        return result

    def start(self, *words, program=GPUTUI, **more):
        """In the background; it is killed when the lab closes."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        child = subprocess.Popen(
            [*program, *map(str, words)], cwd=self.work, env=self.env, **{**pipes, **more}
        )
        self._children.append(child)
        return child

    def json(self, *words):
        return json.loads(self.run(*words, "--json").stdout)

    def add(self, *words, **more):
        return int(self.run("add", *words, **more).stdout)

    def submit(self, text, *flags, name="jobs.yaml"):
        return [int(line) for line in self.run("submit", *flags, self.write(name, text)).stdout.split()]

    def git(self, *words, cwd=None):
        """With none of the user's own configuration."""
        settings = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.org",
            "-c",
            "protocol.file.allow=always",
        ]
        env = {**self.env, "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(
            ["git", *settings, *words], cwd=cwd or self.work, env=env, text=True
        ).strip()

    def commit(self, cwd=None):
        """All that is there, making the repository if need be."""
        for words in (
            ["init", "-q", "-b", "main"],
            ["add", "-A"],
            ["commit", "-qm", "Save", "--allow-empty"],
        ):
            self.git(*words, cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def until(self, name):
        """A command that runs until `self.open(name)`."""
        return f"until [ -e {shlex.quote(str(self.work / name))} ]; do sleep 0.05; done"

    def open(self, name):
        (self.work / name).touch()

    # Looking, in this process, which is quicker. None of these starts a scheduler.

    def jobs(self, ids=None):
        with QueueClient(self.home, start=False) as client:
            client.catch_up()
            jobs = client.jobs(client.read.ids({} if ids is None else {"ids": list(ids)}))
        return [{**asdict(job), **as_public(job), "missed_edits": job.missed_edits} for job in jobs]

    def job(self, job_id):
        return self.jobs([job_id])[0]

    def states(self):
        return [job["state"] for job in self.jobs()]

    def log(self, job_id):
        path = Path(self.job(job_id)["log"])
        return path.read_text(errors="surrogateescape") if path.exists() else ""

    def reaches(self, job_id, *states):
        """The job, once it is in one of these states (default: any that is ended)."""

        def reached():
            job = self.job(job_id)
            return job["state"] in (states or ENDED) and job

        return eventually(reached, lambda: f"{states or 'the end'} of {self.job(job_id)}")

    def prints(self, job_id, text):
        eventually(lambda: text in self.log(job_id), lambda: f"{text!r} in {self.log(job_id)!r}")

    def waits_because(self, job_id, text):
        eventually(
            lambda: text in (self.job(job_id)["reason"] or ""), lambda: f"{text!r}: {self.job(job_id)}"
        )

    def scheduler(self):
        try:
            return QueueClient(self.home, start=False).ask().status()
        except NotRunning:
            return None

    def kill_scheduler(self):
        """And its standby, so that none follows until the next command."""
        pid = self.scheduler()["pid"]
        for process in all_processes():
            if process.parent == pid and b"gputui-standby" in read_proc(process.pid, "cmdline"):
                send_signals(process, signal.SIGKILL)
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not is_alive(pid), "the scheduler to die")

    def processes(self):
        """All that belong to this lab: they have its folder in their environment or as their output."""
        folder = f"{self.folder}/"

        def belongs(pid):
            try:
                output = os.readlink(f"/proc/{pid}/fd/1")
            except OSError:
                output = ""
            return output.startswith(folder) or f"={folder}".encode() in read_proc(pid, "environ")

        later = (p for p in all_processes() if p.started >= _STARTED and p.pid != os.getpid())
        return [p for p in later if p.alive and belongs(p.pid)]

    def close(self):
        for child in self._children:
            child.kill()
        try:
            client = QueueClient(self.home, start=False)
            client.command().pause(paused=True)
            client.steer(actions.CANCEL, {}, force=True)
            client.stop_scheduler()
        except QueueError:
            pass

        def all_gone():
            left = self.processes()
            for process in left:
                send_signals(process, signal.SIGKILL)
            return not left

        eventually(all_gone, "the lab's processes to end")
        for child in self._children:
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
                pipe.close()
        log = Path(self.home.scheduler_log)
        text = log.read_text() if log.exists() else ""
        assert "Traceback" not in text, text
