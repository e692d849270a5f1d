"""A job that trains several models has no single score until the user has chosen."""

import csv

import pytest

from tests.lab import eventually

# Each argument is one training's accuracies.
TRIAL = 'for fit; do n=0; for value in $fit; do echo "epoch $((n += 1)) val_acc=$value"; done; done'
PICKED = "from one of 2 runs"


def scores(lab, *flags):
    return [(job["id"], job["score"], job["score_caveat"]) for job in lab.json("results", *flags)]


@pytest.fixture
def models(lab):
    lab.write("t.sh", TRIAL)
    lines = "bash t.sh '.1 .9' '.2 .5'\nbash t.sh '.1 .6' '.2 .7'\n"
    lab.submit(lines, "--name", "s", "--metric", "val_acc", name="list.txt")
    lab.run("wait")
    return lab


def test_the_last_model_does_not_stand_for_the_job_unless_it_is_picked(models):
    assert scores(models) == [(1, None, "several runs"), (2, None, "several runs")]
    assert "val_acc comes from several trainings" in models.run("results").stderr
    assert "no result, since some trials hold several runs" in models.run("summary").stdout
    assert scores(models, "--pick", "best") == [(1, 0.9, PICKED), (2, 0.7, PICKED)]
    assert scores(models, "--metric", "val_acc.max") == [(1, 0.9, PICKED), (2, 0.7, PICKED)]
    assert scores(models, "--at-step", 2) == [(1, 0.9, PICKED), (2, 0.6, PICKED)]
    means = [(1, pytest.approx(0.425), None), (2, pytest.approx(0.4), None)]
    assert scores(models, "--metric", "val_acc.mean") == means
    models.run("edit", "--pick", "last", "s")
    assert scores(models) == [(2, 0.7, PICKED), (1, 0.5, PICKED)]
    for command in ("results", "results --csv", "summary"):
        assert PICKED in models.run(*command.split()).stdout


def test_nothing_is_deleted_or_follows_a_winner_meanwhile(models):
    assert "has no result" in models.run("rm", "--except-best", 1, "s", status=None).stderr
    follower = models.add("--best-of", "s", "echo {best.id}")
    eventually(lambda: "several runs" in (models.job(follower)["reason"] or ""))
    assert len(models.jobs()) == 3


def test_each_point_says_which_run_it_is_of(models):
    points = [(point["run"], point["step"], point["value"]) for point in models.json("metrics", 1)]
    assert points == [(1, 1, 0.1), (1, 2, 0.9), (2, 3, 0.2), (2, 4, 0.5)]
    rows = csv.DictReader(models.run("metrics", "--csv", 1).stdout.splitlines())
    assert [row["run"] for row in rows] == ["1", "1", "2", "2"]
    assert "RUN" in models.run("metrics", 1).stdout
    assert (
        "2 trainings share its curves, and in val_acc they begin at steps 1, 3"
        in models.run("show", 1).stdout
    )


def test_a_run_may_begin_at_the_step_at_which_the_last_ended(lab):
    lab.run("add", "--wait", "for n in 1 2; do echo step 0/9 loss=$n.5; echo step 9/9 loss=0.$n; done")
    points = [(point["run"], point["step"], point["value"]) for point in lab.json("metrics", 1)]
    assert points == [(1, 0, 1.5), (1, 9, 0.1), (2, 9, 2.5), (2, 18, 0.2)]


def test_a_second_phase_is_scored_by_its_end(lab):
    lab.write("t.sh", TRIAL)
    lab.run("add", "--wait", "bash t.sh '.1 .6' '.6 .7'")
    assert scores(lab, 1) == [(1, 0.7, None)]
    assert "run" not in lab.json("metrics", 1)[0]
    assert lab.run("metrics", "--csv", 1).stdout.splitlines()[0] == "id,attempt,name,step,time,value"


@pytest.mark.thorough
def test_nothing_is_pruned_until_the_user_has_picked(lab):
    line = "for n in 1 2 1 2; do echo epoch $n val_acc=0.$((n * (5 - {x}))); done; " + lab.until("go")
    more = "; for n in $(seq 3 90); do echo epoch $n val_acc=0.$((10 - {x})); sleep 0.02; done"
    flags = ("--gpus", 0, "--name", "s", "--metric", "val_acc", "--early-stop", "asha", "--min-step", 4)
    lab.run("add", *flags, "--matrix", "x=1..4", line + more)
    eventually(lambda: all(len(lab.json("metrics", job)) == 4 for job in (1, 2, 3, 4)))
    eventually(lambda: "its trials hold several runs" in lab.run("ls").stderr)
    assert lab.states() == ["running"] * 4
    lab.run("edit", "--pick", "last", "s")
    lab.open("go")
    lab.run("wait", status=None)
    assert [lab.job(job)["stop_cause"] for job in (1, 4)] == [None, "pruned"]


@pytest.mark.thorough
def test_a_search_is_not_given_up_for_want_of_a_choice(lab):
    line = "for n in 1 2 1 2; do echo epoch $n loss=$((9 - n * n)).5; done; echo {x}"
    search = ("--range", "x=0:1", "--count", 12, "--search", "bayes", "--metric", "loss")
    lab.run("add", "--gpus", 0, *search, "--max-parallel", 1, "--wait", line)
    assert lab.states() == ["succeeded"] * 12


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ([".6 .7", ".6 .8", ".1 .9"], [(3, 0.9, PICKED), (2, 0.8, None), (1, 0.7, None)]),
        ([".1 .7", ".1 .8", ".6 .6"], [(job, None, "several runs") for job in (1, 2, 3)]),
    ],
    ids=["most go on", "most begin afresh"],
)
def test_trials_whose_steps_start_over_are_treated_alike(lab, seconds, expected):
    lab.write("t.sh", TRIAL)
    lines = "".join(f"bash t.sh '.1 .6' '{second}'\n" for second in seconds)
    lab.submit(lines, "--metric", "val_acc", name="list.txt")
    lab.run("wait")
    assert scores(lab) == expected
