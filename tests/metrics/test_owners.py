"""Real jobs write metric files. Each point must reach its own job, and no other."""

import shlex
import sys

import pytest

from tests.lab import eventually
from tests.metrics.writers import Events

pytestmark = pytest.mark.thorough

PRELUDE = """
import os, sys, time
from pathlib import Path
from tests.metrics.writers import *
def until(name):
    while not os.path.exists(name):
        time.sleep(0.02)
me = int(os.environ["GPUTUI_JOB_ID"])
def table(folder, value):
    os.makedirs(folder, exist_ok=True)
    Path(folder, "metrics.csv").write_text(f"loss,step\\n{value},1\\n")
"""


def python(lab, source, name="job.py"):
    return f"{shlex.quote(sys.executable)} {lab.write(name, PRELUDE + source)}"


def shows(lab, job, metrics):
    eventually(
        lambda: lab.job(job)["metrics"] == metrics, lambda: f"{metrics} in {lab.job(job)} {lab.log(job)}"
    )


def test_eight_trials_in_one_folder(lab):
    source = """
events = Events("runs").add("loss", 1, me)
os.makedirs(f"wandb/run-{me}")
with open(f"wandb/run-{me}/run-{me}.wandb", "wb", 0) as run:
    run.write(run_file([{"acc": -me}]))
    table(f"lightning_logs/version_{me}", me)
    until("go")
    events.add("loss", 2, me * 10)
"""
    Events(lab.work / "runs").add("loss", 1, 99)
    lab.run("add", "--gpus", 0, "--matrix", "n=1..8", f"{python(lab, source)} {{n}}; true")
    for job in range(1, 9):
        shows(lab, job, {"loss": job, "acc": -job})
    Events(lab.work / "runs/by-hand").add("loss", 1, 99)
    lab.run("stop")
    lab.open("go")
    lab.run("wait")
    points = {(point["id"], point["name"], point["value"]) for point in lab.json("metrics", "--all")}
    assert points == {
        (n, *point) for n in range(1, 9) for point in [("loss", n), ("loss", n * 10), ("acc", -n)]
    }


def test_a_file_is_stronger_than_the_log_and_weaker_than_a_report(lab):
    source = """
import gputui
print("step 1 loss=0.33 acc=0.1 lr=0.5")
Events("runs").add("loss", 7, 0.25).add("acc", 7, 0.5)
gputui.current_job().log(acc=0.75)
until("go")
"""
    shows(lab, lab.add(python(lab, source)), {"loss": 0.25, "acc": 0.75, "lr": 0.5})
    assert [point["step"] for point in lab.json("metrics", "--metric", "loss", 1)] == [7]


def test_a_table_is_read_only_by_a_job_that_has_its_folder_alone(lab):
    source = """
print("TPU available: False")
until(f"write {me}")
table(f"lightning_logs/version_{me}", me)
until(f"end {me}")
"""
    lab.open("write 1")
    first = lab.add(command := python(lab, source))
    shows(lab, first, {"loss": 1})
    second = lab.add(command)
    lab.open("write 2")
    eventually(lambda: "--metrics-from" in (lab.job(second)["warning"] or ""))
    lab.open("end 2")
    assert lab.reaches(second)["metrics"] == {}
    eventually((lab.folder / "state/jobs/1/.alone-1").exists)
    lab.open("end 1")
    assert (lab.reaches(first)["metrics"], lab.job(first)["warning"]) == ({"loss": 1}, None)


def test_metrics_from_names_each_trials_files(lab):
    command = python(lab, "table(f'../elsewhere/{sys.argv[1]}/{me}', me)") + " {tag}"
    glob = "../elsewhere/{tag}/$GPUTUI_JOB_ID/*.csv"
    assert lab.run("add", "--matrix", "tag=a*,ab,c", "--metrics-from", glob, command).stderr == ""
    lab.run("add", "--metrics-from", "nothing/*", "true")
    lab.run("wait")
    assert [job["metrics"] for job in lab.jobs()] == [{"loss": 1}, {"loss": 2}, {"loss": 3}, {}]
    assert "--metrics-from" in lab.job(4)["warning"]
    shared = lab.run("add", "--dry-run", "--matrix", "n=1,2", "--metrics-from", "runs/*", "echo {n}")
    assert "the same files for every trial" in shared.stderr


def test_a_folder_that_the_command_names_is_searched(lab):
    command = python(lab, "Events(sys.argv[2] + '/a').add('loss', 1, 0.5); until('go')")
    shows(lab, lab.add(f"{command} --logdir {lab.folder}/scratch"), {"loss": 0.5})


def test_an_event_file_that_two_jobs_write_is_given_to_neither(lab):
    source = """
Path(f"ready {me}").touch()
until("path")
with open(Path("path").read_text(), "wb", 0) as file:
    file.write(scalar("loss", 1, me))
    until("go")
"""
    jobs = [lab.add(python(lab, source)) for _ in range(2)]
    eventually(lambda: len(list(lab.work.glob("ready *"))) == 2)
    (lab.work / lab.write("draft", Events(lab.work, pid=None).path)).rename(lab.work / "path")
    eventually(lambda: all("another job writes" in (job["warning"] or "") for job in lab.jobs(jobs)))
    assert [job["metrics"] for job in lab.jobs()] == [{}, {}]


def test_a_damaged_file_costs_a_warning_and_flags_what_came_from_it(lab):
    job = lab.add(python(lab, "Events('runs').add('loss', 1, 0.5).write(b'x' * 99); until('go')"))
    shows(lab, job, {"loss": 0.5})
    lab.open("go")
    ended = lab.reaches(job, "succeeded")
    assert ended["stale_metrics"] == ["loss"] and "is damaged" in ended["warning"]
    assert lab.json("results", job)[0]["score_caveat"] == "may be stale"


def test_a_job_that_ends_at_once_has_the_files_in_its_own_folder(lab):
    job = lab.add("printf 'step,loss\\n1,0.5\\n' > $GPUTUI_JOB_DIR/metrics.csv")
    assert lab.reaches(job)["metrics"] == {"loss": 0.5}


def test_a_retry_does_not_take_the_first_attempts_events(lab):
    source = """
if os.environ["GPUTUI_ATTEMPT"] == "1":
    Events(os.environ["GPUTUI_JOB_DIR"]).add("loss", 1, 0.5)
    sys.exit(1)
time.sleep(0.7)
"""
    job = lab.add("--retries", 1, "--metrics-from", "$GPUTUI_JOB_DIR", python(lab, source))
    assert lab.reaches(job, "succeeded")["metrics"] == {}
    assert [point["attempt"] for point in lab.json("metrics", "--all-attempts", job)] == [1]


@pytest.mark.parametrize("copy", ["archive", "runs/archive"])
def test_a_table_that_is_copied_nearby_is_nobodys(lab, copy):
    lab.write("runs/old/version_0/metrics.csv", "loss,step\n0.01,1\n")
    job = lab.add(f"echo loss=0.6; sleep 0.6; cp -r runs/old {copy}; sleep 1.2")
    assert lab.reaches(job)["metrics"] == {"loss": 0.6}


def test_trials_that_add_to_one_table_in_turn_each_get_their_rows(lab):
    lab.write("all.csv", "step,acc\n")
    line = "printf '1,0.{n}5\\n2,0.{n}\\n' >> all.csv"
    lab.run("add", "--wait", "--max-parallel", 1, "--matrix", "n=9,2", "--metrics-from", "all.csv", line)
    points = [(point["id"], point["step"], point["value"]) for point in lab.json("metrics", "--all")]
    assert points == [(1, 1, 0.95), (1, 2, 0.9), (2, 1, 0.25), (2, 2, 0.2)]


def test_a_rerun_that_writes_the_same_table_anew_has_all_its_rows(lab):
    for _ in range(2):
        job = lab.add("--metrics-from", "a.csv", "sleep 0.05; printf 'step,acc\\n1,0.5' > a.csv")
        assert lab.reaches(job)["metrics"] == {"acc": 0.5}


def test_trials_that_add_to_one_table_at_once_get_no_rows_and_a_warning(lab):
    lab.write("all.csv", "step,acc\n")
    line = f"{lab.until('go')}; echo 1,0.{{n}} >> all.csv; {lab.until('done')}"
    lab.run("add", "--matrix", "n=1,2", "--metrics-from", "all.csv", line)
    lab.reaches(2, "running")
    lab.open("go")
    eventually(lambda: all("another run" in (job["warning"] or "") for job in lab.jobs()))
    lab.open("done")
    assert [lab.reaches(job)["metrics"] for job in (1, 2)] == [{}, {}]
