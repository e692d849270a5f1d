import pytest

import gputui


@pytest.fixture
def queue(inside_lab):
    return gputui.Queue()


@pytest.fixture
def pool(inside_lab):
    """Each call takes both GPUs, so they run one at a time."""
    executor = gputui.Executor(gpus=2)
    yield executor
    executor._interrupt()
    executor.shutdown()
