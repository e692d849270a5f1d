"""Sharing GPUs and counted resources, on simulated GPUs that real processes use."""

from tests.lab import eventually
from tests.queue.helpers import queue, refused, using, written


def devices(lab):
    return [",".join(job["devices"]) for job in lab.jobs()]


def test_memory_is_reserved_from_launch_also_across_a_restart(lab):
    lab.settings("simulate: 1x24G")
    *_, third = queue(lab, lab.until("a"), lab.until("b"), "true", flags=["--gpu-memory", "10G"])
    lab.kill_scheduler()
    assert [job["state"] for job in lab.json("ls")] == ["running", "running", "queued"]
    assert lab.job(third)["reason"].startswith("needs 10G; most free is 4G on GPU 0")
    assert lab.json("gpus")[0]["memory_reserved"] == 20 * 1024
    lab.open("a")
    assert lab.reaches(third)["state"] == "succeeded"


def test_a_job_that_outgrows_its_figure_is_flagged_and_counted_at_what_it_uses(lab):
    lab.settings("simulate: 1x24G")
    greedy = lab.add("--gpu-memory", "4G", using(18 * 1024, lab.until("go")))
    assert eventually(lambda: lab.job(greedy)["warning"]) == "used 18G, more than the 4G that it booked"
    other = lab.add("--gpu-memory", "8G", "true")
    lab.waits_because(other, "most free is 6G")
    lab.open("go")
    lab.reaches(other)
    assert lab.job(greedy)["peak_gpu_memory"] == 18 * 1024
    assert "more than the 4G" in lab.run("ls").stdout


def test_auto_measures_the_first_packs_the_rest_and_requeues_one_that_runs_out(lab):
    lab.settings("simulate: 1x24G")
    small = f"echo >> holding; {lab.until('go')}"
    lab.write("0.sh", using(4096, lab.until("measured")))
    lab.write("1.sh", using(4096, small))
    lab.write("2.sh", f"{lab.until('holding')}; {using(22 * 1024)}")
    lab.run("add", "--gpu-memory", "auto", "--matrix", "n=0..2", "sh {n}.sh")
    eventually(lambda: lab.job(1)["peak_gpu_memory"] == 4096)
    assert lab.states() == ["running", "queued", "queued"]
    lab.open("measured")
    eventually(lambda: lab.job(3)["attempt"] > 1)
    assert lab.job(2)["state"] == "running"
    assert 4096 < lab.job(2)["booked_gpu_memory"] < 6000
    lab.open("go")
    lab.run("wait")
    first, *_, last = lab.json("show", 3)["attempts"]
    assert (first["state"], last["state"]) == ("failed", "succeeded")
    assert "out of GPU memory" in first["reason"]


def test_slots_spread_evenly_and_follow_the_setting_as_it_changes(lab):
    lab.settings("simulate: 2x24G\njobs_per_gpu: 2")
    queue(lab, *[lab.until("go")] * 5)
    assert devices(lab) == ["0", "1", "0", "1", ""]
    assert "1/2 of a GPU" in lab.job(5)["reason"]
    lab.settings("simulate: 2x24G\njobs_per_gpu: 3")
    lab.waits_because(5, "1/3 of a GPU")


def test_counted_resources_are_waited_for(lab):
    lab.settings("simulate: 2x24G\ncpus: 4\nram: 16G\nresources: {licence: 1}")
    everything = {"cpus": 3, "ram": "10G", "resource": {"licence": 1}}
    others = [{"command": "true", key: value} for key, value in everything.items()]
    queue(lab, {"command": lab.until("go"), **everything}, *others)
    assert [job["reason"].removesuffix("; next in line") for job in lab.jobs()[1:]] == [
        "needs 3 CPUs; 1 of 4 free",
        "needs 10G of RAM; 6G of 16G free",
        "needs 1 licence; 0 of 1 free",
    ]
    lab.open("go")
    lab.run("wait")


def test_preference_on_and_the_submitters_visible_devices_choose_the_gpu(lab):
    lab.settings("simulate: 4x24G\ngpus: [3, 1, 0]")
    lab.add(lab.until("go"))
    lab.add(lab.until("go"), env={"CUDA_VISIBLE_DEVICES": "0"})
    confined = lab.add("--on", "3", "true")
    assert devices(lab) == ["3", "0", ""]
    assert "there is no GPU 2 to use" in refused(lab, "add", "--on", "2", "true")
    lab.open("go")
    assert lab.reaches(confined)["devices"] == ["3"]


def test_a_disabled_gpu_stays_so_across_restarts(lab):
    lab.run("gpus", "disable", 0)
    lab.kill_scheduler()
    anywhere, confined = queue(lab, "true", {"command": "true", "on": "0"})
    assert lab.reaches(anywhere)["devices"] == ["1"]
    assert lab.job(confined)["reason"] == "GPU 0 is disabled"
    assert [gpu["enabled"] for gpu in lab.json("gpus")] == [False, True]
    lab.run("gpus", "enable", 0)
    assert lab.reaches(confined)["devices"] == ["0"]


def test_device_env_names_the_variable_that_selects_devices(lab):
    show = 'echo "${CUDA_VISIBLE_DEVICES-unset} ${HIP_VISIBLE_DEVICES-unset} $GPUTUI_GPUS"'
    choices = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "none")
    ids = queue(lab, *({"command": show, "gpus": 2, "device_env": name} for name in choices))
    lab.run("wait")
    assert list(map(lab.log, ids)) == ["0,1 unset 0,1\n", "unset 0,1 0,1\n", "unset unset 0,1\n"]


def test_a_large_job_is_not_starved_by_small_ones(lab):
    note = "echo $GPUTUI_JOB_ID >> order"
    _, large, small = queue(lab, lab.until("go"), {"command": note, "gpus": 2}, note)
    assert f"reserved for job {large}" in lab.job(small)["reason"]
    lab.open("go")
    assert written(lab, "order", 2) == [str(large), str(small)]
