import compileall
import gc
import os
import signal

import pytest

from tests.lab import ROOT, Lab


def pytest_configure(config):
    """Compile as an installation does, or each test's keepers would compile their own copy."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(ROOT / "gputui", quiet=1)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through all the tests
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_users_queue(tmp_path_factory):
    os.environ["GPUTUI_HOME"] = str(tmp_path_factory.mktemp("unused-home"))
    os.environ.pop("GPUTUI_SIMULATE", None)


@pytest.fixture(autouse=True, scope="session")
def _heeding_signals():
    """Background jobs and nohup start with signals ignored, and our children would inherit that."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def lab(tmp_path):
    """A queue on two simulated GPUs of 24G."""
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """One for all the cases of a long table, each of which lays out its own files and names its own job."""
    lab = Lab(tmp_path_factory.mktemp("shared"))
    yield lab
    lab.close()


@pytest.fixture
def inside_lab(lab, monkeypatch):
    """The same, for code that runs in the test's own process."""
    for name in os.environ.keys() - lab.env.keys():
        monkeypatch.delenv(name)
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(lab.work)
    return lab
