import os

import pytest

from tests.slurm.cluster import LocalLab, SlurmLab, in_throw_away_cluster


def _slurm_lab(folder):
    if not in_throw_away_cluster():
        reason = "needs root and Slurm: bash tests/slurm/slurm_up.sh .venv/bin/pytest tests/slurm"
        (pytest.fail if os.environ.get("GPUTUI_REQUIRE_SLURM") == "1" else pytest.skip)(reason)
    return SlurmLab(folder)


@pytest.fixture
def lab(tmp_path):
    """A queue whose backend is the throw-away cluster."""
    lab = _slurm_lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture(params=["local", "slurm"])
def either(request, tmp_path):
    """A queue on each backend in turn."""
    lab = LocalLab(tmp_path) if request.param == "local" else _slurm_lab(tmp_path)
    yield lab
    lab.close()
