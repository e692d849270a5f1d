import random
from itertools import combinations

import pytest

from gputui.core.jobs import Family
from gputui.core.preemption import victims_on_request
from gputui.model.causes import Preempted
from gputui.model.states import CANCELLED, FAILED, LOST
from tests.core.rig import Rig


def running(rig, *jobs):
    """Started one after another, so the last is the youngest."""
    for options in jobs:
        rig.now += 1
        rig.add(**{"preemptible": True, **options})
        assert rig.step()[0].startswith("launch")
    return rig


def stopped(rig):
    return [int(line.split()[1]) for line in rig.step() if line.startswith("stop")]


def make_way(rig, number, **details):
    return rig.end(number, CANCELLED, cause=rig.jobs[number].stop_cause, **details)


def test_the_youngest_makes_way_keeps_its_place_and_uses_no_retry():
    rig = running(Rig(gpus=2), {}, {"retries": 1})
    rig.add()
    rig.add(priority=1)
    assert stopped(rig) == [2]
    assert rig.why(4) == "waiting for job 2 to make way"
    assert rig.step() == []
    assert make_way(rig, 2, exit_code=0) == ["cancelled 2, again", "launch 4 on 1"]
    assert rig.outcomes[2].reason == "made way for job 4"
    assert rig.end(4) == ["succeeded 4", "launch 2 on 1"]
    assert (rig.jobs[2].attempt, rig.jobs[2].retried) == (2, 0)


def test_fewer_comes_before_younger():
    rig = running(Rig(gpus=2), {"gpu_memory": "20G"}, {"gpu_memory": "8G"}, {"gpu_memory": "8G"})
    rig.add(priority=1)
    assert stopped(rig) == [1]


def test_one_job_on_two_gpus_is_fewer_than_two_jobs():
    rig = running(Rig(gpus=4), {"gpus": 2}, {}, {})
    rig.add(priority=1, gpus=2)
    assert stopped(rig) == [1]


@pytest.mark.parametrize(
    "urgent", [{"priority": 0}, {"gpus": 2}, {"on": "0"}, {"hold": True}, {"gpu_memory": "30G"}], ids=str
)
def test_nothing_is_stopped_for_nothing(urgent):
    rig = running(Rig(gpus=2), {"preemptible": False}, {})
    rig.add(**{"priority": 1, **urgent})
    assert stopped(rig) == []


def test_nor_for_a_gpu_that_a_job_further_ahead_has_reserved():
    rig = running(Rig(gpus=2), {"preemptible": False}, {})
    rig.add(priority=2, gpus=2)
    rig.add(priority=1)
    assert stopped(rig) == []
    assert "stop 2" in rig.end(1)


def test_a_sweep_takes_no_more_than_it_may_run():
    rig = running(Rig(gpus=3), {}, {}, {})
    rig.add(copies=5, family=Family("sweep", max_parallel=2), priority=1)
    assert stopped(rig) == [3, 2]


def test_the_first_to_leave_does_not_come_back_into_the_room():
    rig = running(Rig(gpus=2), {"timeout": 1000}, {"timeout": 10})
    rig.add(priority=1, gpus=2)
    assert sorted(stopped(rig)) == [1, 2]
    assert make_way(rig, 2) == ["cancelled 2, again"]
    assert make_way(rig, 1) == ["cancelled 1, again", "launch 3 on 0,1"]


@pytest.mark.parametrize(
    ("state", "line"), [("succeeded", "succeeded 1"), (FAILED, "failed 1"), (LOST, "lost 1, again")]
)
def test_a_job_that_had_ended_before_it_was_told_is_not_run_again(state, line):
    rig = running(Rig(), {})
    rig.add(priority=1)
    assert stopped(rig) == [1]
    assert rig.end(1, state)[0] == line


def test_a_cancel_overrules_a_preemption():
    rig = running(Rig(), {})
    rig.add(priority=1)
    rig.step()
    rig.queue.cancel(rig.jobs[1], 0)
    rig.step()
    assert make_way(rig, 1) == ["cancelled 1", "launch 2 on 0"]


def test_on_request_any_job_may_go_but_a_shell_goes_last():
    rig = running(Rig(gpus=2), {"preemptible": False}, {"preemptible": False, "tty": True})
    assert victims_on_request(rig.add(), rig.queue.pool, 9) == [rig.jobs[1]]
    assert len(victims_on_request(rig.add(gpus=2), rig.queue.pool, 9)) == 2


@pytest.mark.parametrize("seed", range(60))
def test_no_smaller_set_would_do_and_the_job_then_starts(seed):
    random.seed(seed)
    rig = Rig(gpus=3)
    for _ in range(9):
        size = f"{random.choice([4, 7, 11, 20])}G"
        rig.add(gpus=random.choice([1, 1, 2]), gpu_memory=size, preemptible=random.random() < 0.8)
    rig.step()
    pool = rig.queue.pool
    urgent = rig.add(priority=1, gpus=random.choice([1, 2]), gpu_memory=f"{random.choice([10, 16, 24])}G")
    weak = [job for job in pool.jobs.values() if job.spec.preemptible]
    sets = (some for size in range(len(weak) + 1) for some in combinations(weak, size))
    fits = (s for s in sets if pool.with_only(set(pool.jobs.values()) - set(s)).fitting(urgent, urgent.need))
    smallest, victims = next(fits, None), stopped(rig)
    assert len(victims) == len(smallest or ())
    for number in victims:
        assert rig.jobs[number].stop_cause == Preempted(urgent.id)
        make_way(rig, number)
    assert urgent.placed == (smallest is not None)
