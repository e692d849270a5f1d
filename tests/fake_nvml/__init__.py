"""A stand-in for NVIDIA's library, so that the real binding runs with no GPU. See README.md."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

_HERE = Path(__file__).resolve().parent
_LIBRARY = "libnvidia-ml.so.1"
HOLD_MEMORY = _HERE / "hold_memory.py"
MACHINES = sorted(path.name for path in (_HERE / "machines").iterdir())


@cache
def _compiled() -> bytes:
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("cc")
    if not compiler or not shutil.which(compiler):
        pytest.skip("the stand-in for NVML needs a C compiler; install gcc or set CC")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["sh", _HERE / "build", folder], env={**os.environ, "CC": compiler}, check=True)
        return Path(folder, _LIBRARY).read_bytes()


def fake_nvml_environment(folder: Path, machine: str) -> dict[str, str]:
    """The variables that put a new process on `machine`. Its state is the file `folder / "state"`."""
    folder = folder.resolve()
    (folder / "procs").mkdir(parents=True, exist_ok=True)
    if not (folder / _LIBRARY).exists():  # a running process may have it mapped
        (folder / _LIBRARY).write_bytes(_compiled())
    write_state(folder, (_HERE / "machines" / machine).read_text())
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")])),
        "FAKE_NVML_STATE": str(folder / "state"),
        "FAKE_NVML_PROCS": str(folder / "procs"),
    }


def idle_machine(gpus: int, mib: int = 24576) -> str:
    """A state of so many equal GPUs, with nothing on them."""
    cards = (f'gpu index={n} name="Stand-in" uuid=GPU-{n:08} total={mib} util=0\n' for n in range(gpus))
    return "driver version=570.133.20 cuda=12080\n" + "".join(cards)


def write_state(folder: Path, text: str) -> None:
    """Change the machine, also under a running process."""
    (folder / "state.new").write_text(text)
    (folder / "state.new").replace(folder / "state")


def add_records(folder: Path, *records: str) -> None:
    write_state(folder, (folder / "state").read_text() + "".join(f"{record}\n" for record in records))
