import itertools
import json
import tracemalloc

import pytest

from gputui.metrics.curves import MOST_METRICS
from gputui.metrics.eta import Estimator

pytestmark = pytest.mark.usefixtures("unhurried")


def test_a_half_written_number_is_not_read_until_its_line_ends_or_the_job_does(job):
    run = job().write("loss=0.")
    assert run.metrics == {}
    assert run.write("25\nloss=0.125").metrics == {"loss": 0.25}
    assert run.finish().metrics == {"loss": 0.125}


def test_a_number_cut_by_a_full_buffer_is_not_the_final_value(job):
    assert job().write("loss=0.5".ljust(4089) + "\nloss=1").finish().metrics == {"loss": 0.5}


def test_split_streams_share_one_report(job):
    run = job().write("loss=0.5\n")
    run.write("\r 25%|#   | 1/4 [00:01<00:03, 1it/s]", path=run.errors)
    assert (run.figures[-1], run.metrics) == (0.25, {"loss": 0.5})


def test_what_the_job_reports_wins_over_its_log(job):
    run = job().write("step 9/10 loss=9.0\n")
    bad = '{"progress": [1, 0]}\n[]\n{"progress": [NaN, 1]}\n{"metrics": {"a": "b"}}\n{broken\n'
    run.write(bad + '{"progress": [1, 4], "metrics": {"loss": 1}}\n', path=run.reports)
    run.write("step 10/10 loss=8.0\n")
    assert (run.figures, run.metrics) == ([0.9, 0.25], {"loss": 1})


def test_a_log_that_is_emptied_or_deleted(job):
    run = job().write("step 1/4 loss=0.5, and then a good deal more\n")
    run.log.write_text("")
    assert run.write("step 2/4 loss=0.25\n").metrics == {"loss": 0.25}
    run.log.unlink()
    assert run.finish().report[0] == 0.5


def test_a_hundred_thousand_points_of_256_metrics_are_kept_whole(job):
    run = job()
    for step in range(400):
        line = json.dumps({"step": step, **{f"acc_{number}": step + number / 4 for number in range(256)}})
        run.write(line + "\n")
    assert run.finish().curves == {
        f"acc_{number}": [[step, step + number / 4] for step in range(400)] for number in range(256)
    }


def test_past_the_limit_long_series_are_thinned_but_keep_their_ends_and_extremes(job, monkeypatch):
    monkeypatch.setattr("gputui.metrics.pointfile.MOST_POINTS", 800)
    losses = [{333: 0.001, 777: 99.5}.get(step, 1.5 + step % 7) for step in range(1000)]
    run = job()
    for step, loss in enumerate(losses):
        run.write(f"step {step} loss={loss}" + f" val_acc={step}.5" * (step % 50 == 0) + "\n")
    points = run.finish().curves["loss"]
    assert 20 < len(points) <= 800 and all(losses[int(step)] == loss for step, loss in points)
    assert {0, 333, 777, 999} <= {step for step, _ in points}
    assert len(run.curves["val_acc"]) == 20


def test_incidental_numbers_keep_neither_the_loss_nor_the_sweeps_metric_out(job):
    run = job(metric="fitness").write("".join(f"x{number}=0.5\n" for number in range(600)) + "loss=0.25\n")
    assert (len(run.metrics), run.metrics["loss"]) == (MOST_METRICS, 0.25)
    run.write("".join(f"class{number}_acc=0.5\n" for number in range(600)) + "step 1 fitness=0.75\n")
    assert run.metrics["fitness"] == 0.75 and run.metrics.keys() == run.curves.keys()
    assert run.report[3]["troubles"] == [f"only {MOST_METRICS} of its metrics are kept"]


@pytest.fixture
def slow_reading(monkeypatch):
    """Each piece of a file takes a millisecond."""
    clock = type("Clock", (), {"thread_time": itertools.count(0, 0.001).__next__})
    monkeypatch.setattr("gputui.metrics.follower.time", clock)


@pytest.mark.parametrize("megabytes", [0.2, 2, 40])
def test_a_value_inside_a_burst_is_read(job, slow_reading, megabytes):
    noise = "layer.0.weight has shape 3 by 4\n" * int(megabytes * 16_000)
    run = job().write("epoch 1 val_acc=0.5\n").write(f"{noise}epoch 2 val_acc=0.75\n{noise}").finish()
    assert run.curves["val_acc"] == [[1, 0.5], [2, 0.75]]
    assert run.report[3] == {"stale": [], "troubles": [], "in_epochs": ["val_acc"]}


@pytest.mark.parametrize("filler", [b"step 1/9 loss=0.5\n", b"x"], ids=["lines", "one line"])
def test_a_flood_is_read_whole_in_bounded_memory(job, filler):
    run = job()
    with open(run.log, "ab") as log:
        log.write(filler * (1_500_000 // len(filler)) + b"\nbleu: 31.25\n" + filler * 9000)
    tracemalloc.start()
    try:
        run.write("\nstep 9/9 loss=0.25\n").finish()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (run.report[0], run.metrics) == (1, {"bleu": 31.25, "loss": 0.25})
    assert not (run.report[3] or {}).get("stale")
    assert peak < 1_000_000


FLOODS = {
    "counted": lambda n: f"loss={n % 97 / 7:.4f}",
    "stepped": lambda n: f"step={n}, return={n % 89 - 40.5}",
    "epochs": lambda n: (
        f"10:{n // 60 % 60:02}:{n % 60:02} Ep [{n // 150 + 1}/9] [{n % 150 + 1}/150] loss: {n % 71 / 9:.3f}"
    ),
    "in turns": lambda n: f"step {n // 2} loss={n % 13}.5" if n % 2 else f"loaded batch {n} from disk",
    "under headings": lambda n: ["Training:", f"acc: 0.{n}", "Validation:", f"acc: 0.{n}"][n % 4],
    "an inherited step": lambda n: f"loss={n % 31}.25" if n % 40 else f"Step {n}",
    "an inherited epoch": lambda n: f"loss={n % 31}.25" if n % 200 else f"Epoch {n // 200}/9",
    "classes": lambda n: f"step {n // 3} class {n % 3} acc=0.{n}",
    "going back": lambda n: (
        f"step {n if n < 700 else n - 200} loss={n % 13}.5 lr={'1e-05' if n % 300 else 0.1}"
    ),
    "folds": lambda n: f"fold {n // 400} epoch {n % 400} val_loss={n % 17}.5",
    "a bar": lambda n: f"{n // 12:3}%|##  | {n}/1200 [00:01<00:02, 8.2it/s, loss={n // 2 % 19}.5]",
    "json": lambda n: json.dumps(
        {"step": n, "loss": float("nan") if n == 900 else n % 23 / 3, "epoch": n // 100}
    ),
}


@pytest.mark.parametrize("name", FLOODS)
def test_shortcuts_change_nothing_that_is_read(job, monkeypatch, name):
    def read():
        run = job().write("".join(f"{FLOODS[name](n)}\n" for n in range(1200))).finish()
        return repr((run.curves, run.report))

    quickly = read()
    monkeypatch.setattr("gputui.metrics.shortcuts._COMMON", 10**9)
    assert quickly == read()
    assert len(quickly) > 1200


def test_points_that_a_full_disk_refused_are_written_once_there_is_room(job):
    run = job().write("step 1 loss=0.5\n")
    points = run.log.with_name("log.points")
    points.rename(run.log.with_name("aside"))
    points.symlink_to("/dev/full")
    assert "could not be saved" in run.write("step 2 loss=0.25\n").report[3]["troubles"][0]
    run.log.with_name("aside").replace(points)
    with open(points, "ab") as file:
        file.write(b"\x04\x00\x09\x00\x00\x00 cut short")
    assert run.curves == {"loss": [[1, 0.5]]}
    assert (run.finish().curves, run.report[3]) == ({"loss": [[1, 0.5], [2, 0.25]]}, None)


def test_the_eta_comes_from_the_pace_and_ends_with_the_job(job):
    run = job().write("step 1/10\n", elapsed=50)
    assert run.report[1] is None
    assert run.write("step 2/10\n", elapsed=52).report[1] == pytest.approx(16)
    assert run.finish().report[1] is None


def test_the_eta_leaves_out_warming_up_and_stops_falling_in_a_stall():
    estimator = Estimator()
    etas = [estimator.update(*sample) for sample in [(0, 0), (60, 0.1), (61, 0.2), (61.5, 0.2), (99, 0.2)]]
    assert etas[2:] == pytest.approx([8, 7.5, 7])
    assert estimator.update(100, 0.05) is None
