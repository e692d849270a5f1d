from gputui.core.forecast import expected_starts, seconds_to_drain
from gputui.core.jobs import Family
from tests.core.rig import Rig


def sweep(copies):
    rig = Rig(gpus=2)
    rig.add(copies, Family("sweep"))
    rig.step()
    return rig


def drain(rig):
    return seconds_to_drain(rig.queue, rig.now)


def test_no_forecast_without_evidence():
    assert drain(Rig()) is None
    assert drain(sweep(4)) is None


def test_an_eta_stands_for_the_siblings():
    rig = sweep(6)
    rig.jobs[1].eta_at, rig.now = 100, 40
    assert drain(rig) == 260


def test_finished_siblings_give_the_rest():
    rig = sweep(6)
    rig.end(1, at=100)
    rig.end(2)
    assert drain(rig) == 200
    rig.add()
    assert drain(rig) is None


def test_held_jobs_are_left_out_and_a_paused_queue_does_not_drain():
    rig = sweep(3)
    rig.jobs[1].eta_at = 100
    unknown = rig.add(hold=True)
    assert drain(rig) == 200
    rig.queue.set_held(rig.jobs[3], True, 0)
    rig.queue.cancel(unknown, 0)
    assert drain(rig) == 100
    rig.queue.set_held(rig.jobs[3], False, 0)
    rig.queue.paused = True
    assert drain(rig) is None


def test_unknown_jobs_leave_a_lower_bound():
    rig = sweep(6)
    assert seconds_to_drain(rig.queue, rig.now, at_least=True) is None
    rig.jobs[1].eta_at, rig.now = 100, 40
    rig.add()
    assert (drain(rig), seconds_to_drain(rig.queue, rig.now, at_least=True)) == (None, 260)


def test_starts_are_foreseen_only_on_evidence():
    rig = sweep(6)
    assert expected_starts(rig.queue, rig.now) == {}
    rig.jobs[1].eta_at = 100
    assert expected_starts(rig.queue, rig.now) == {}
    rig.jobs[2].eta_at = 100
    assert expected_starts(rig.queue, rig.now) == {3: 100, 4: 100, 5: 200, 6: 200}


def test_nor_beyond_a_job_of_unknown_length_or_of_another_size():
    rig = Rig()
    rig.add(copies=3, timeout=500)
    rig.step()
    rig.jobs[1].eta_at = 100
    assert expected_starts(rig.queue, rig.now) == {2: 100}
