"""Early stopping compares like with like, and does nothing on a guess."""

import sys

import pytest

from tests.lab import eventually

pytestmark = pytest.mark.thorough

# It prints its first argument as an f-string.
TRIAL = """
import sys, time
values = {name: float(value) for name, value in (word.split("=") for word in [*sys.argv[2:], "nan=nan"])}
for epoch in range(1, 10):
    print(eval(f"f{sys.argv[1]!r}", {"epoch": epoch, **values}), flush=True)
    time.sleep(0.35)
"""


def run(lab, line, *flags, names):
    lab.write("t.py", TRIAL)
    lab.write("line", line)
    words = " ".join(f"{name}={{{name}}}" for name in names)
    command = f'{sys.executable} -S t.py "$(cat line)" {words}'
    lab.run("add", "--gpus", 0, "--name", "s", "--early-stop", "asha", *flags, command)


def survivors(lab, name):
    lab.run("wait", status=None)
    return [job["params"][name] for job in lab.jobs() if job["state"] == "succeeded"]


def test_a_well_known_metric_is_pruned_from_the_right_end(lab):
    run(
        lab,
        "epoch {epoch}/9 val_auroc={x}",
        "--metric",
        "val_auroc",
        "--matrix",
        "x=0.9,0.6,0.5,0.4",
        names=["x"],
    )
    assert survivors(lab, "x") == ["0.9"]


@pytest.mark.parametrize("total", ["/{int(9 * 4096 / bs)}", ""])
def test_trials_of_different_lengths_meet_at_equal_shares(lab, total):
    """At equal steps the largest batch has seen the most data, and so leads. By the end it is the worst."""
    line = f"step {{int(epoch * 4096 / bs)}}{total} val_loss={{1 / epoch + bs / 10000:.5f}}"
    run(lab, line, "--metric", "val_loss", "--min-step", 10, "--matrix", "bs=8,32,128,512", names=["bs"])
    kept = survivors(lab, "bs")
    assert "8" in kept
    assert "512" not in kept


def test_a_long_trial_is_not_judged_at_a_short_ones_steps(lab):
    """It is the best at every share of its length, but the worst at every step."""
    epoch = f"echo epoch $e/$1 val_acc=$((e * $2 / $1)).5; if [ $e = $3 ]; then {lab.until('go')}; fi"
    lab.write("t.sh", f"for e in $(seq $1); do {epoch}; done")
    trials = "bash t.sh 27 999 2\nbash t.sh 9 500 3\nbash t.sh 10 500 3\n"
    lab.submit(trials, "--gpus", 0, "--metric", "val_acc", "--early-stop", "asha", name="list.txt")
    eventually(lambda: all(job["metrics"] for job in lab.jobs()))
    lab.open("go")
    lab.run("wait", status=None)
    assert lab.job(1)["state"] == "succeeded"


def test_a_setting_is_judged_by_the_mean_of_its_seeds(lab):
    line = "epoch {epoch}/9 val_acc={(0.6 if x == 1 else 0.5 - x / 100) + (seed - 0.5) * 0.5}"
    run(lab, line, "--metric", "val_acc", "--matrix", "x=1..3", "--matrix", "seed=0,1", names=["x", "seed"])
    kept = survivors(lab, "x")
    assert (kept.count("1"), kept.count("3")) == (2, 0)


def test_a_metric_that_has_not_been_finite_yet_stops_nothing(lab):
    line = "step {epoch}/9 reward={nan if epoch < 3 else x}"
    run(lab, line, "--metric", "reward", "--min-step", 4, "--matrix", "x=3,2,1", names=["x"])
    assert "3" in survivors(lab, "x")
    assert {job["stop_cause"] for job in lab.jobs()} == {None, "pruned"}
    assert all("at step 4" in job["reason"] for job in lab.jobs() if job["stop_cause"])


def test_a_loss_that_only_starts_out_as_infinite_stops_nothing(lab):
    line = "epoch {epoch - 1} val_loss={float('inf') if epoch == 1 else x}"
    run(lab, line, "--metric", "val_loss", "--matrix", "x=1", names=["x"])
    assert survivors(lab, "x") == ["1"]


def test_a_name_that_fits_two_series_prunes_nothing_until_one_is_chosen(lab):
    line = "for n in 1 2 3; do echo epoch $n/90 train_acc=0.{x} val_acc=0.$((9 - {x})); done; "
    line += lab.until("go")
    more = "; for n in $(seq 4 90); do echo epoch $n/90 val_acc=0.$((9 - {x})); sleep 0.02; done"
    flags = ("--gpus", 0, "--name", "s", "--metric", "acc", "--early-stop", "asha", "--min-step", 2)
    lab.run("add", *flags, "--matrix", "x=1..4", line + more)
    eventually(lambda: all(job["metrics"] for job in lab.jobs()))
    assert "acc may mean val_acc or train_acc" in lab.run("ls").stderr
    assert lab.states() == ["running"] * 4
    lab.run("edit", "--metric", "val_acc", "s")
    lab.open("go")
    kept = survivors(lab, "x")
    assert "1" in kept
    assert "4" not in kept


def test_a_sweep_that_is_run_again_is_not_held_to_its_earlier_values(lab):
    flags = ("--metric", "val_acc", "--max-parallel", 1, "--matrix", "x=0.5,0.6")
    run(lab, "epoch {epoch}/9 val_acc={x + 0.3}", *flags, names=["x"])
    assert survivors(lab, "x") == ["0.5", "0.6"]
    lab.write("line", "epoch {epoch}/9 val_acc={1 - x}")
    lab.run("requeue", "s")
    assert survivors(lab, "x") == ["0.5"]
    assert [(row["score"], row["score_caveat"]) for row in lab.json("results")][1] == (0.4, "pruned")


def test_trials_whose_lengths_show_only_in_a_parameter_are_not_compared_at_equal_steps(lab):
    line = "for e in $(seq {epochs}); do echo epoch $e val_acc=$((e * 900 / {epochs})).5; sleep 0.15; done"
    flags = ("--gpus", 0, "--metric", "val_acc", "--early-stop", "asha", "--min-step", 2, "--max-parallel", 1)
    lab.run("add", *flags, "--matrix", "epochs=6,18", f"{line}; [ $e = 6 ] || {lab.until('go')}")
    eventually(lambda: "only trials of equal epochs" in lab.run("ls").stderr)
    lab.open("go")
    assert survivors(lab, "epochs") == ["6", "18"]


def test_an_evaluation_that_is_under_way_is_not_judged(lab):
    def batch(number, mean):
        return f"echo 'Test: [{number}/4] Acc: 1.5 ('{mean}')'"

    pause = f"[ $e{{x}} != 29 ] || {lab.until('go')}"
    epoch = f"echo epoch $e/9 loss 1.5; {batch(2, '10.5')}; {pause}; {batch(4, '{x}$e.5')}"
    flags = (
        "--gpus",
        0,
        "--metric",
        "test_acc",
        "--early-stop",
        "asha",
        "--min-step",
        2,
        "--max-parallel",
        1,
    )
    lab.run("add", *flags, "--matrix", "x=5,9", f"for e in $(seq 9); do {epoch}; done")
    eventually(lambda: lab.job(2)["metrics"].get("test_acc") == 10.5)
    lab.open("go")
    assert survivors(lab, "x") == ["5", "9"]
