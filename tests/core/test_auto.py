from gputui.core.jobs import Family, Measured
from gputui.core.learning import Steady
from gputui.display.hints import sharing_hint
from tests.core.rig import G, Rig


def sweep(copies, gpus=1, **options):
    rig = Rig(gpus=gpus)
    rig.add(copies, Family("sweep"), gpu_memory="auto", **options)
    rig.step()
    return rig


def test_the_first_runs_alone_and_the_rest_pack_by_its_peak_with_a_margin():
    rig = sweep(6)
    assert list(rig.queue.pool.jobs) == [1]
    launches = ["launch 2 on 0", "launch 3 on 0", "launch 4 on 0"]
    assert rig.end(1, peak_gpu_memory=6 * G) == ["succeeded 1", *launches]
    assert rig.jobs[2].need.memory == 7 * G


def test_with_no_measurement_each_runs_alone():
    assert sweep(3).end(1) == ["succeeded 1", "launch 2 on 0"]


def test_a_failed_job_is_no_measurement():
    assert sweep(3).end(1, "failed", peak_gpu_memory=300) == ["failed 1", "launch 2 on 0"]


def test_a_peak_too_large_to_share_means_whole_gpus():
    rig = sweep(3)
    assert rig.end(1, peak_gpu_memory=23 * G) == ["succeeded 1", "launch 2 on 0"]
    assert rig.jobs[2].need.slots == 1


def test_a_larger_peak_resizes_the_waiting_siblings():
    rig = sweep(7)
    rig.end(1, peak_gpu_memory=6 * G)
    assert rig.end(2, peak_gpu_memory=10 * G) == ["succeeded 2"]
    assert [rig.jobs[number].need.memory for number in (3, 7)] == [7 * G, 11.75 * G]


def test_a_held_sibling_is_sized_when_it_is_released():
    rig = sweep(2)
    rig.queue.set_held(rig.jobs[2], True, 0)
    rig.end(1, peak_gpu_memory=6 * G)
    rig.queue.set_held(rig.jobs[2], False, 0)
    assert rig.jobs[2].need.memory == 7 * G


def test_out_of_memory_while_sharing_gets_more_room_then_a_whole_gpu_without_using_retries():
    rig = sweep(2, retries=1)
    rig.end(1, peak_gpu_memory=3 * G)
    job, booked = rig.jobs[2], []
    for _ in range(3):
        booked.append(job.need.memory)
        assert job.retried == 0
        assert rig.end(2, "failed", out_of_memory=True) == ["failed 2, again", "launch 2 on 0"]
    assert booked == [3.5 * G, 7 * G, None]
    assert (job.retried, job.attempt) == (1, 4)
    assert rig.end(2, "failed", out_of_memory=True) == ["failed 2"]


def test_a_job_with_its_own_figure_is_not_requeued():
    rig = Rig()
    rig.add(gpu_memory="4G")
    rig.step()
    assert rig.end(1, "failed", out_of_memory=True) == ["failed 1"]


def test_a_job_is_not_sized_for_a_gpu_that_it_cannot_get():
    rig = Rig(gpus=2)
    rig.see(1, capacity=80 * G, fault="is disabled")
    rig.add(2, Family("sweep"), gpu_memory="auto")
    rig.step()
    assert rig.end(1, peak_gpu_memory=22 * G) == ["succeeded 1", "launch 2 on 0"]


def test_waiting_jobs_are_sized_again_when_the_large_gpu_goes():
    rig = Rig(gpus=2)
    rig.see(1, capacity=80 * G)
    rig.add(1, Family("measured", peak=22 * G), gpu_memory="auto")
    rig.see(1, fault="is lost")
    assert rig.step() == ["launch 1 on 0"]


def settle(rig, number, peak, has_validated=True, load=None):
    rig.queue.sizing.settled(rig.jobs[number], Steady(peak, has_validated, load))
    return rig.step()


def test_a_running_trial_that_has_settled_lets_its_siblings_in():
    assert settle(sweep(6), 1, 6 * G) == ["rebook 1 at 7168", "launch 2 on 0", "launch 3 on 0"]


def test_room_is_left_for_a_validation_that_has_not_been_seen():
    rig = sweep(9)
    assert settle(rig, 1, 4 * G, has_validated=False) == ["rebook 1 at 9472", "launch 2 on 0"]
    assert settle(rig, 1, 5 * G) == ["rebook 1 at 6144", "launch 3 on 0"]


def test_a_trial_that_is_still_growing_keeps_its_gpu_whole():
    rig = sweep(9, gpus=2)
    settle(rig, 1, 6 * G)
    assert [job.need.slots for job in rig.queue.pool.gpus["1"].tenants.values()] == [1]


def test_no_more_are_added_than_would_fill_the_gpus_time():
    rig = sweep(9)
    assert settle(rig, 1, G, load=40) == ["rebook 1 at 1280", "launch 2 on 0", "launch 3 on 0"]
    assert rig.why(4) == "GPU 0 has memory to spare, but is fully busy; next in line"


def running_on(rig):
    return [len(gpu.tenants) for gpu in rig.queue.pool.gpus.values()]


def test_they_go_to_the_least_busy_of_the_gpus_that_are_in_use():
    rig = sweep(2, gpus=3)
    settle(rig, 1, G, load=20)
    settle(rig, 2, G, load=20)
    rig.add(4, rig.jobs[1].family, gpu_memory="auto")
    rig.step()
    assert running_on(rig) == [3, 3, 0]


def test_an_empty_gpu_is_taken_before_another_is_overloaded():
    rig = sweep(1, gpus=2)
    settle(rig, 1, G, load=60)
    rig.add(1, rig.jobs[1].family, gpu_memory="auto")
    assert rig.step() == ["launch 2 on 1"]


def test_none_is_added_to_a_gpu_that_is_seen_to_be_full_unless_it_gives_a_size():
    rig = sweep(3)
    rig.see(0, is_full=True)
    assert settle(rig, 1, G) == ["rebook 1 at 1280"]
    rig.add(gpu_memory="1G", priority=1)
    assert rig.step() == ["launch 4 on 0"]
    rig.see(0, is_full=False)
    assert rig.step() == ["launch 2 on 0", "launch 3 on 0"]


def test_an_earlier_sweeps_peak_holds_until_one_of_this_sweep_has_succeeded():
    rig = Rig()
    rig.add(9, Family("sweep", earlier=Measured(peak=6 * G)), gpu_memory="auto")
    assert len(rig.step()) == 3
    assert settle(rig, 1, G) == []
    rig.end(1, peak_gpu_memory=G)
    assert rig.jobs[9].need.memory == 1280


def test_whole_gpu_jobs_that_use_little_are_pointed_out_only_while_others_wait():
    rig = Rig()
    job = rig.add(family=Family("sweep"))
    rig.step()
    settle(rig, 1, 3 * G)
    assert sharing_hint(rig.queue) is None
    rig.add()
    facts = "job 1 uses 3G of a whole GPU, with 1 job waiting"
    assert sharing_hint(rig.queue) == f"{facts}; jobs added with --gpu-memory 3.5G would share GPUs"
    rig.add(family=job.family)
    assert sharing_hint(rig.queue).endswith("press % on job 1 or run `gputui share 1`")
    settle(rig, 1, 12 * G)
    assert sharing_hint(rig.queue) is None
