"""Several queues on one stand-in machine. Under root, each belongs to a real user of its own."""

import os
import pwd
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from tests.fake_nvml import fake_nvml_environment, idle_machine, write_state
from tests.lab import ROOT, Lab, clean_environment, delete_folder

LIBRARIES = f"{ROOT}:{sysconfig.get_path('purelib')}"


def _accounts():
    """The system's own, so that none has to be made."""
    return [account for account in pwd.getpwall() if 0 < account.pw_uid < 100]


def _identity(account):
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


@cache
def python_for_others():
    """One that other users can run gputui with. Ours may lie in root's home."""
    if os.getuid() or len(_accounts()) < 4:
        return None
    environment = {**clean_environment(), "PYTHONPATH": LIBRARIES}
    for python in (sys.executable, "/usr/bin/python3"):
        command = [python, "-c", "import gputui.scheduler.engine, yaml, pynvml"]
        try:
            subprocess.run(
                command,
                env=environment,
                cwd="/",
                check=True,
                capture_output=True,
                **_identity(_accounts()[0]),
            )
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    return None


class Workstation(ExitStack):
    def __init__(self, gpus):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="gputui-workstation-"))
        self.callback(delete_folder, self.folder)
        self.folder.chmod(0o755)
        self.claims, self.nvml, self.public = (self.folder / name for name in ("claims", "nvml", "public"))
        self._environment = fake_nvml_environment(self.nvml, "workstation")
        write_state(self.nvml, idle_machine(gpus))
        for folder, mode in ((self.claims, 0o1777), (self.public, 0o777), (self.nvml / "procs", 0o777)):
            folder.mkdir(exist_ok=True)
            folder.chmod(mode)
        (self.nvml / "procs/.lock").touch()
        (self.nvml / "procs/.lock").chmod(0o666)
        self._count = 0

    def queue(self, settings="", as_us=False):
        """A lab, with the name of its `user`."""
        lab = Lab(self.folder / f"user{self._count}")
        self.callback(lab.close)
        lab.claims, lab.user = self.claims, pwd.getpwuid(os.getuid()).pw_name
        lab.env.update(self._environment)
        lab.settings(settings)
        if not as_us and (python := python_for_others()):
            account = _accounts()[self._count]
            lab.user, lab.as_user = account.pw_name, _identity(account)
            lab.program = [python, "-m", "gputui"]
            lab.env.update(PYTHONPATH=LIBRARIES, HOME=str(lab.work))
            for folder in (lab.work, lab.home.folder):
                os.chown(folder, account.pw_uid, account.pw_gid)
            os.chmod(lab.home.folder, 0o700)
        self._count += 1
        return lab
