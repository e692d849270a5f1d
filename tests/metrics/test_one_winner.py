"""Every format names the same winner, with the same caveats."""

from math import isnan, nan

import pytest

from gputui.api.queue import Queue
from gputui.sweeps.groups import mean_and_deviation


def add(lab, metric, line, *flags):
    lab.run("add", "--gpus", 0, "--name", "s", "--metric", metric, *flags, line)
    follower = lab.add("--best-of", "s", "echo {best.id}")
    lab.run("wait", status=None)
    return lab.json("summary")["sweeps"][0], follower


def test_a_placeholder_wins_nowhere(lab):
    line = "echo step 0 val_loss=0; for n in $(seq {steps}); do echo step $n val_loss=0.5; done"
    digest, follower = add(lab, "val_loss", line, "--matrix", "steps=0,2")
    assert (lab.json("results", "s")[0]["id"], digest["best"], lab.log(follower)) == (2, 2, "2\n")


def test_a_placeholder_is_no_folds_best(lab):
    line = "for k in 1 2; do echo Fold $k/2; echo epoch 0 val_loss=0; echo epoch 1 val_loss=0.{x}; done"
    digest, _ = add(lab, "val_loss", line, "--matrix", "x=75,25", "--pick", "best")
    assert (digest["best"], digest["score"]) == (2, 0.25)
    assert lab.json("results", "s", "--at-step", 1)[0]["score_caveat"] == "from one of 2 folds"


def test_the_lucky_seed_of_a_setting_that_lost_the_others_wins_nowhere(lab):
    line = "echo val_acc=0.{x}{seed}; [ {x}{seed} != 91 ]"
    digest, follower = add(lab, "val_acc", line, "--matrix", "x=5,9", "--repeat", "seed=0..1")
    assert (digest["best"], digest["score"], lab.log(follower)) == (2, 0.51, "2\n")
    rows = lab.json("results", "s")
    assert [(row["id"], row["score_caveat"]) for row in rows] == [
        (2, "mean over seed 0.505"),
        (1, "mean over seed 0.505"),
        (3, "from 1 of 2 trials, mean over seed 0.9"),
        (4, "failed"),
    ]
    assert digest["caveat"] == rows[0]["score_caveat"]
    assert "**0.51" in lab.run("results", "s", "--format", "markdown").stdout


@pytest.mark.parametrize("seeds", ["--repeat", "--matrix"])
def test_removing_the_seeds_that_failed_does_not_make_their_setting_whole(lab, seeds):
    line = "echo val_acc=0.{x}; [ {x} = 5 -o {seed} = 0 ]"
    add(lab, "val_acc", line, "--matrix", "x=5,9", seeds, "seed=0..2")
    lab.run("rm", "--state", "failed")
    rows = lab.json("results", "s", "--over", "seed")
    assert [(row["mean"], row["caveat"]) for row in rows] == [(0.5, None), (0.9, "without 2 removed")]


def test_settings_that_were_given_more_seeds_take_nothing_from_the_others(lab):
    add(lab, "val_acc", "echo val_acc=0.{x} # {seed}", "--matrix", "x=5,9", "--matrix", "seed=0")
    lab.run(
        "add",
        "--wait",
        "--name",
        "s",
        "--matrix",
        "x=5",
        "--matrix",
        "seed=1,2",
        "echo val_acc=0.{x} # {seed}",
    )
    rows = lab.json("results", "s", "--over", "seed")
    assert [(row["n"], row["caveat"]) for row in rows] == [(1, None), (3, None)]


@pytest.mark.parametrize(
    ("metric", "line", "caveat"),
    [
        ("acc.max", "echo step 1 acc=0.1; echo step 2 acc=nan", "not finite later"),
        ("acc", "echo step 1 val_acc=0.1 test_acc=0.2", "by val_acc, not test_acc"),
        ("acc", "for k in 1 2; do echo Fold $k/2; echo epoch 1 acc=0.1; done", "mean of 2 folds"),
    ],
)
def test_a_caveat_goes_wherever_its_score_does(lab, metric, line, caveat):
    digest, _ = add(lab, metric, f"{line} # {{seed}}", "--matrix", "seed=0..2")
    [group] = lab.json("results", "s", "--over", "seed")
    assert digest["caveat"] == group["caveat"] == lab.json("results", "s")[0]["score_caveat"] == caveat
    assert (group["mean"], group["std"]) == (0.1, 0)
    for form in ("table", "csv", "markdown"):
        assert caveat in lab.run("results", "s", "--over", "seed", "--format", form).stdout


def test_a_trial_that_diverged_is_called_so(lab):
    add(
        lab,
        "loss",
        "echo step 1 loss=1; echo step 2 loss=nan; sleep 60 # {seed}",
        "--matrix",
        "seed=0",
        "--stop-on-nan",
        "--pick",
        "best",
    )
    assert lab.json("results", "s")[0]["score_caveat"] == "diverged"
    assert lab.json("results", "s", "--over", "seed")[0]["caveat"] == "without 1 diverged"


def test_a_sweep_that_is_extended_says_its_direction(lab):
    lab.run("add", "--name", "s", "--metric", "fid", "--matrix", "x=1", "echo {x}")
    assert "s ranks the lowest fid first" in lab.run("extend", "s", "--matrix", "x=2").stderr


def test_beside_a_mean_of_folds_are_means(lab):
    line = "for k in 1 2; do echo Fold $k/2; echo epoch 1 val_acc=0.$k test_acc=0.$((k * 4)); done # {x}"
    add(lab, "val_acc", line, "--matrix", "x=1")
    assert lab.run("results", "s").stdout.splitlines()[1].split()[3:5] == ["0.15", "0.6"]
    assert lab.json("results", "s", "--also", "test_acc")[0]["also"] == {"test_acc": pytest.approx(0.6)}


def test_a_validation_at_the_last_epoch_counts_though_it_is_off_the_interval(lab):
    lab.write("rows", "epoch,val_acc\n1,0.25\n3,0.5\n4,0.75\n")
    lab.run("add", "--wait", "--metrics-from", "a.csv", "sleep 0.05; cp rows a.csv")
    assert lab.job(1)["metrics"] == {"val_acc": 0.75}


@pytest.mark.filterwarnings("error::UserWarning")
def test_its_direction_is_no_warning_in_python(lab, monkeypatch):
    monkeypatch.setenv("GPUTUI_HOME", lab.home.folder)
    lab.run("add", "--name", "s", "--metric", "fid", "--matrix", "x=1", "echo {x}")
    assert len(Queue().extend("s", matrix={"x": [2]})) == 1


@pytest.mark.parametrize("values", [(0.5, nan), (nan, 0.5)])
def test_a_mean_does_not_pass_over_a_value_that_is_no_number(values):
    assert isnan(mean_and_deviation(values)[0])


@pytest.mark.parametrize(
    "tables",
    [
        {"train.csv": "epoch,acc\n1,0.75\n2,1\n", "val.csv": "epoch,acc\n1,0.25\n2,0.5\n"},
        {"log.csv": "epoch,split,acc\n1,train,0.75\n1,val,0.25\n2,train,1\n2,val,0.5\n"},
    ],
    ids=["two tables", "a column"],
)
def test_a_column_that_serves_two_splits_is_two_curves(lab, tables):
    for name, rows in tables.items():
        lab.write(name, rows)
    lab.run("add", "--wait", "--metrics-from", "out", "sleep 0.05; mkdir out; cp *.csv out")
    points = sorted((point["name"], point["step"], point["value"]) for point in lab.json("metrics", 1))
    assert points == [("train_acc", 1, 0.75), ("train_acc", 2, 1), ("val_acc", 1, 0.25), ("val_acc", 2, 0.5)]


def test_a_winner_that_ran_older_code_says_so_everywhere_and_costs_the_newer_nothing(lab):
    for digit in (9, 5):
        lab.write("t.sh", f"echo val_acc=0.{digit}$1")
        lab.run("add", "--wait", "--name", "s", "--metric", "val_acc", "--matrix", "x=1,2", "sh t.sh {x}")
    assert [row["score_caveat"] for row in lab.json("results", "s")] == ["older code"] * 2 + [None] * 2
    assert lab.json("summary")["sweeps"][0]["caveat"] == "older code"
    assert lab.json("rm", "--except-best", 1, "s")["done"] == [1, 3]


def test_means_say_so_when_every_setting_has_had_seeds_removed(lab):
    add(lab, "val_acc", "echo val_acc=0.{x}{seed}", "--matrix", "x=5,9", "--matrix", "seed=0..2")
    assert [row["caveat"] for row in lab.json("results", 1, 4, "--over", "seed")] == [None, None]
    lab.run("rm", 1, 4)
    assert [row["caveat"] for row in lab.json("results", "s", "--over", "seed")] == ["without 1 removed"] * 2


def test_a_metric_file_of_a_kind_that_is_not_read_is_refused(lab):
    assert "no event file" in lab.run("add", "--metrics-from", "log.jsonl", "true", status=2).stderr


def test_a_name_that_is_printed_for_both_splits_decides_nothing(lab):
    line = "for e in 1 2; do echo Epoch $e/2 acc 0.{x}; echo Validation: acc 0.$((9 - {x})); done"
    digest, follower = add(lab, "acc", line, "--matrix", "x=2,7")
    assert digest["caveat"] == "by acc, not validation_acc"
    assert lab.job(follower)["state"] != "succeeded"
    for metric, winner in (("train_acc", 2), ("validation_acc", 1)):
        best = lab.json("results", "s", "--metric", metric)[0]
        assert (best["id"], best["score_caveat"]) == (winner, None)


def test_results_says_so_where_the_best_values_give_another_winner(lab):
    add(
        lab, "val_acc", "echo epoch 1 val_acc=0.{x}; echo epoch 2 val_acc=0.$((9 - {x}))", "--matrix", "x=4,8"
    )
    assert "job 2 was better at its best" in lab.run("results", "s").stderr
    assert "better" not in lab.run("results", "s", "--pick", "last").stderr
