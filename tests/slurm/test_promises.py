"""Crashes on our side, and mishaps on the cluster's."""

import os
import signal

import pytest

from tests.lab import eventually
from tests.slurm.cluster import slurm

FINISHES_POLITELY = "trap 'exit 0' TERM; echo ready; while :; do sleep 0.05; done"


@pytest.mark.parametrize("moment", ["before-sbatch", "after-sbatch"])
def test_a_crash_around_sbatch_submits_once(lab, moment):
    lab.hook(moment, f"touch {lab.work}/reached; {lab.until('go')}")
    job_id = lab.quick("--sbatch-args=--hold", "echo once >>ran")
    eventually((lab.work / "reached").exists)
    lab.kill_scheduler()
    lab.run("ls")
    eventually(lambda: len(lab.calls("squeue")) >= 3, "the new scheduler to look for the job")
    lab.open("go")
    assert list(eventually(lab.in_slurm)) == [lab.slurm_id(job_id)]
    slurm("scontrol", "release", lab.slurm_id(job_id))
    lab.reaches(job_id, "succeeded")
    assert (lab.read("ran"), len(lab.calls("sbatch"))) == ("once\n", 1)


def test_a_launch_that_never_reached_slurm_is_submitted_after_a_crash(lab):
    lab.hook("before-sbatch", f"touch {lab.work}/reached; {lab.until('go')}; exit 1")
    job_id = lab.quick("true")
    eventually((lab.work / "reached").exists)
    lab.kill_scheduler()
    lab.hook("before-sbatch", None)
    lab.open("go")
    lab.run("wait", job_id)
    assert len(lab.calls("sbatch")) == 2


def test_an_answer_that_was_lost_is_not_taken_for_a_refusal(lab):
    lab.hook("after-sbatch", "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1")
    assert lab.reaches(lab.quick("true"))["state"] == "succeeded"
    assert len(lab.calls("sbatch")) == 1


def test_a_job_that_slurm_got_twice_runs_once(lab):
    lab.hook("before-sbatch", 'PATH=${PATH#*:} sbatch "$@" >/dev/null')
    job = lab.reaches(lab.quick("echo $SLURM_JOB_ID >>ran; sleep 1"))
    eventually(lambda: not lab.in_slurm())
    assert (job["state"], lab.read("ran")) == ("succeeded", f"{job['slurm_id']}\n")


def test_a_cancel_that_a_crash_kept_from_slurm_is_made_good(lab):
    job_id = lab.quick("--sbatch-args=--hold", "true")
    lab.slurm_id(job_id)
    lab.hook("before-scancel", f"touch {lab.work}/reached; {lab.until('go')}; exit 1")
    lab.run("cancel", job_id)
    eventually((lab.work / "reached").exists)
    lab.kill_scheduler()
    lab.hook("before-scancel", None)
    lab.open("go")
    assert lab.in_slurm()
    lab.run("resume")
    eventually(lambda: not lab.in_slurm() and not os.listdir(lab.home.slurm_ledger), "the clearing up")


def test_ends_are_known_after_slurm_has_forgotten_them(lab):
    exits, killed = (lab.quick(f"echo ready; {lab.until('go')}; {end}") for end in ("exit 3", "kill -9 $$"))
    scancelled, unstarted = lab.quick(FINISHES_POLITELY), lab.quick("--sbatch-args=--hold", "true")
    ids = [lab.slurm_id(job_id) for job_id in (exits, killed, scancelled, unstarted)]
    for job_id in (exits, killed, scancelled):
        lab.prints(job_id, "ready")
    lab.kill_scheduler()
    lab.open("go")
    slurm("scancel", *ids[2:])
    for slurm_id in ids:
        lab.forgotten(slurm_id)
    lab.run("wait", status=1)
    assert [(job["state"], job["exit_code"], job["signal"]) for job in lab.jobs()] == [
        ("failed", 3, None),
        ("failed", None, 9),
        ("cancelled", 0, None),
        ("lost", None, None),
    ]


def test_a_controller_that_is_down_fails_nothing(lab):
    ends, cancelled = lab.quick(f"{lab.until('go')}; exit 6"), lab.quick("sleep 600")
    lab.reaches(ends, "running"), lab.reaches(cancelled, "running")
    lab.cut_off()
    new = lab.quick("true")
    lab.troubled("Unable to contact slurm controller")
    lab.waits_because(new, "Slurm is unavailable")
    lab.open("go")
    lab.run("cancel", cancelled)
    assert (lab.reaches(ends)["exit_code"], lab.reaches(cancelled)["state"]) == (6, "cancelled")
    lab.cut_off(False)
    assert (lab.reaches(new)["state"], lab.job(new)["attempt"]) == ("succeeded", 1)
    assert lab.scheduler()["troubles"] == []


def test_a_controller_that_hangs_holds_up_nothing_else(lab):
    lab.hook("before-sbatch", lab.until("go"))
    stuck, behind = lab.quick("echo stuck >>ran"), lab.quick("echo behind >>ran")
    assert lab.reaches(lab.quick("--backend", "local", "true"))["state"] == "succeeded"
    lab.troubled("Slurm is slow")
    lab.run("cancel", stuck)
    assert lab.job(stuck)["state"] == "cancelled"
    lab.open("go")
    lab.reaches(behind, "succeeded")
    eventually(lambda: not lab.in_slurm())
    assert lab.read("ran") == "behind\n"


def test_an_outside_scancel(lab):
    running, waiting = lab.quick("--retries", 1, FINISHES_POLITELY), lab.quick("--sbatch-args=--hold", "true")
    lab.prints(running, "ready")
    slurm("scancel", lab.slurm_id(running), lab.slurm_id(waiting))
    for job in map(lab.reaches, (running, waiting)):
        assert (job["state"], job["reason"]) == ("cancelled", "cancelled in Slurm, not through gputui")


def test_preemption_is_a_failure_even_if_the_job_exits_with_0(lab):
    job_id = lab.quick("--partition", "scavenger", FINISHES_POLITELY)
    lab.prints(job_id, "ready")
    slurm("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    job = lab.reaches(job_id)
    assert (job["state"], job["reason"]) == ("failed", "preempted by Slurm")


def test_a_failed_node_loses_the_job(lab):
    job_id = lab.quick("--partition", "frail", "--retries", 1, "sleep 600")
    lab.reaches(job_id, "running")
    slurm("scontrol", "update", "nodename=n3", "state=down", "reason=test")
    job = lab.reaches(job_id)
    slurm("scontrol", "update", "nodename=n3", "state=resume")
    assert (job["state"], job["reason"], job["attempt"]) == ("lost", "its node failed", 1)


def test_a_killed_keeper_loses_the_job(lab):
    job_id = lab.quick("echo $PPID >keeper; exec sleep 600")
    lab.reaches(job_id, "running")
    os.kill(int(eventually(lambda: lab.read("keeper"))), signal.SIGKILL)
    assert "keeper" in lab.reaches(job_id, "lost")["reason"]


def test_a_node_that_cannot_see_the_shared_folder_is_named_as_the_cause(lab):
    lab.hook("before-sbatch", 'set -- "${@:1:$#-1}" --output=/no/such/folder/out "${@: -1}"')
    assert "do the nodes share" in lab.reaches(lab.quick("true"), "failed")["reason"]
