"""Dependencies, retries, edit and hooks."""

from gputui.scheduler.hooks import AT_ONCE
from tests.lab import eventually
from tests.queue.helpers import queue, refused, written


def test_dependents_wait_are_skipped_and_are_revived_by_a_requeue(lab):
    train, test, report, tidy = queue(
        lab,
        {"name": "train", "command": f"echo try $GPUTUI_ATTEMPT; {lab.until('go')}; [ -e mended ]"},
        {"name": "test", "command": "true", "after": "train"},
        {"command": "true", "after": "test"},
        {"command": "true", "after_any": "train"},
    )
    lab.kill_scheduler()
    assert [job["reason"] for job in lab.json("ls")] == [None, "after train", "after test", "after train"]
    lab.open("go")
    lab.reaches(tidy)
    assert lab.states() == ["failed", "skipped", "skipped", "succeeded"]
    assert lab.job(test)["reason"] == "train (job 1) failed"
    lab.open("mended")
    assert "skipped 2 jobs" in lab.run("requeue", "train").stderr
    lab.run("wait")
    assert [job["attempt"] for job in lab.jobs([train, report])] == [2, 1]
    assert lab.run("logs", "--attempt", 1, train).stdout == "try 1\n"


def test_a_job_may_follow_one_that_has_ended_or_been_removed(lab):
    good, bad = queue(lab, "true", "false")
    lab.run("wait", status=1)
    held = lab.add("--hold", "--after", good, "true")
    assert lab.job(lab.add("--after", bad, "true"))["state"] == "skipped"
    lab.run("rm", good)
    lab.run("stop")
    lab.run("release", held)
    assert lab.reaches(held)["state"] == "succeeded"


def test_retries_are_counted_across_a_restart_and_a_cancel_ends_them(lab):
    failing, cancelled = queue(
        lab,
        f"echo >> tries; [ $GPUTUI_ATTEMPT = 2 ] && {lab.until('go')}; false",
        lab.until("never"),
        flags=["--retries", "2"],
    )
    written(lab, "tries", 2)
    lab.kill_scheduler()
    lab.run("cancel", cancelled)
    lab.open("go")
    lab.run("wait", status=1)
    assert [(job["state"], job["attempt"]) for job in lab.jobs([failing, cancelled])] == [
        ("failed", 3),
        ("cancelled", 1),
    ]


def test_edit_changes_a_waiting_job_or_nothing(lab):
    lab.add("--gpu-memory", "20G", "--gpus", "2", lab.until("go"))
    job, follower = queue(
        lab, {"name": "a", "command": "false", "gpu_memory": "8G"}, {"command": "true", "after": "a"}
    )
    assert "at most 24G" in refused(lab, "edit", "--name", "b", "--gpu-memory", "30G", job)
    assert "wait for itself" in refused(lab, "edit", "--after", follower, job)
    assert (lab.job(job)["name"], lab.job(job)["gpu_memory"]) == ("a", 8192)
    lab.run("edit", "--priority", "2", "--env", "WORD=edited", "--command", "echo $WORD", job)
    lab.run("edit", "--gpu-memory", "2G", job)
    assert (lab.reaches(job)["state"], lab.job(job)["priority"]) == ("succeeded", 2)
    assert lab.log(job) == "edited\n"
    lab.run("edit", "--gpus", "0", follower)
    assert lab.reaches(follower)["state"] == "succeeded"


def test_hooks_hear_of_each_end_and_of_the_drained_queue(lab):
    fields = " ".join(f"$GPUTUI_JOB_{name}" for name in ("ID", "NAME", "STATE", "EXIT_CODE"))
    lab.settings(
        f'simulate: 2x24G\non_end: echo "{fields}" >> ../work/ends\non_idle: echo idle >> ../work/idle'
    )
    queue(
        lab, {"name": "$(true)", "command": "exit 3", "retries": 1}, {"name": "b", "command": lab.until("go")}
    )
    assert written(lab, "ends") == ["1", "$(true)", "failed", "3"]
    assert lab.read("idle") == ""
    lab.open("go")
    assert written(lab, "ends", 2)[4:] == ["2", "b", "succeeded", "0"]
    assert written(lab, "idle") == ["idle"]


def test_hooks_that_hang_stall_no_job_and_none_is_dropped_by_stop(lab):
    lab.settings("simulate: 2x24G\non_end: echo $GPUTUI_JOB_ID >> ../work/ends; exec sleep 600")
    ids = queue(lab, *["true"] * (3 * AT_ONCE))
    eventually(lambda: set(lab.states()) == {"succeeded"})
    lab.run("stop")
    assert sorted(map(int, written(lab, "ends", len(ids)))) == ids
