import os
import queue
import threading

import pytest

from gputui.devices.model import Device, GpuProcess, Reading
from gputui.devices.sampler import Observer, Sampler

PATIENCE = 30


class Scripted:
    """A driver that hangs until it is given its next answer."""

    def __init__(self):
        self.answers = queue.Queue()
        self.asked = threading.Semaphore(0)

    def read(self):
        self.asked.release()
        answer = self.answers.get()
        if isinstance(answer, Exception):
            raise answer
        return answer


@pytest.fixture
def start():
    started = []

    def start(source):
        arrived = threading.Semaphore(0)
        started.append(Sampler(source, dict, arrived.release))
        return started[-1], arrived

    yield start
    for sampler in started:
        sampler.stop()


def test_a_hung_driver_leaves_the_last_reading_and_a_failing_one_is_reported(start):
    driver = Scripted()
    driver.answers.put(first := Reading(driver="1"))
    sampler, arrived = start(lambda: driver)
    assert arrived.acquire(timeout=PATIENCE) and driver.asked.acquire(timeout=PATIENCE)
    sampler.hurry()
    assert driver.asked.acquire(timeout=PATIENCE)
    assert sampler.latest is first
    driver.answers.put(ValueError("garbled"))
    driver.answers.put(Reading(trouble="garbled again"))
    assert arrived.acquire(timeout=PATIENCE)
    assert "garbled" in sampler.latest.trouble


def test_a_binding_that_cannot_be_loaded_is_reported(start):
    def broken():
        raise ImportError("no pynvml")

    sampler, _ = start(broken)
    assert sampler.first.wait(PATIENCE)
    assert "no pynvml" in sampler.latest.trouble


@pytest.mark.parametrize(("later", "job"), [((1, 1), 1), ((2, 1), None)])
def test_a_process_is_a_jobs_unless_its_keeper_moved_on_during_the_reading(later, job):
    driver, process = Scripted(), GpuProcess(os.getpid(), 100, compute=True)
    driver.answers.put(Reading([Device("0", 0, processes=[process])]))
    roots = iter([{os.getppid(): (1, 1)}, {os.getppid(): later}])
    Observer(driver).read(roots.__next__)
    assert (process.job, process.visible) == (job, True)
