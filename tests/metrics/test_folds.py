"""A job that announces its folds is scored by their mean, however its logger counts the steps."""

from types import SimpleNamespace

import pytest

from gputui.metrics import folds as folds_module
from gputui.metrics.curves import EVENTS, Curves
from gputui.metrics.pointfile import PointWriter
from gputui.model.folds import folds_in, with_earlier_folds
from tests.lab import eventually
from tests.metrics.test_attempts import retried
from tests.metrics.test_owners import python

POLL = 0.5


@pytest.fixture
def logged(tmp_path, monkeypatch):
    """Given when each fold's line was read and when each value was logged, return the folds' last values."""

    def last_values(announced, times):
        points = PointWriter(str(tmp_path / "points"))
        curves = Curves(points)
        for number, at in enumerate(announced, 1):
            monkeypatch.setattr(folds_module, "time", SimpleNamespace(time=lambda at=at: at))
            curves.folds.log_read_at = at - POLL
            curves.folds.read(f"Fold {number}", has_results=False)
        for step, at in enumerate(times, 1):
            curves.record({"val_acc": step}, EVENTS, step, at=at, lap=0)
        points.flush()
        found = curves.by_fold(has_ended=True)["val_acc"]
        return found and [last for last, *_ in found]

    return last_values


@pytest.mark.parametrize(
    ("announced", "times", "expected"),
    [
        ([1, 4.1, 6.1], [2, 3, 4, 5, 6, 7, 8, 9], [3, 5, 8]),
        ([4.1, 6.1, 9.1], [2, 3, 4, 5, 6, 7, 8, 9], [3, 5, 8]),
        ([1, 1, 1], [0.6, 0.7, 0.8], [1, 2, 3]),
        ([1, 2], [1.6, 1.7, 1.8, 1.9], None),
        ([1, 6.1, 10.1], [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13], [5, 9, 12]),
        ([1, 2], [1.6, 1.7, 1.8, 1.9, 2.1], None),
        ([1, 1, 1], [0.8, 0.9, 2, 3, 4, 5], [6]),
        ([9, 9, 9], [2, 3, 4, 5, 8.8, 8.9], [6]),
    ],
    ids=[
        "uneven",
        "named as they end",
        "quick",
        "quick and unbroken",
        "by chance a multiple",
        "quick and uneven",
        "listed",
        "summed up",
    ],
)
def test_steps_that_run_through_the_folds_are_cut_by_time(logged, announced, times, expected):
    assert logged(announced, times) == expected


CROSS_VALIDATION = """
events, rows = Events(os.environ["GPUTUI_JOB_DIR"]), []
for fold, values in enumerate({}):
    print(f"Fold {{fold + 1}}/3")
    for value in values:
        rows.append(value)
        events.add("val_acc", len(rows), value, time.time())
"""


def test_a_logger_does_not_change_the_mean(lab):
    lab.run("add", "--wait", python(lab, CROSS_VALIDATION.format([[1], [0.75], [0.5]])))
    [row] = lab.json("results", 1)
    assert (row["score"], row["score_caveat"]) == (0.75, "mean of 3 folds")


def test_folds_that_cannot_be_told_apart_have_no_score(lab):
    rows = "step,val_acc\\n1,0.25\\n2,0.5\\n3,0.75\\n"
    lab.write(
        "t.sh", f"echo Fold 1/2; echo loss=0.5; echo Fold 2/2; printf '{rows}' > $GPUTUI_JOB_DIR/metrics.csv"
    )
    lab.run("add", "--wait", "bash t.sh")
    [row] = lab.json("results", "--metric", "val_acc", 1)
    assert (row["score"], row["score_caveat"]) == (None, "several runs")


def fold(number, epochs):
    trains = "".join(f"echo epoch {epoch} val_acc=0.{number}{epoch}; " for epoch in epochs)
    return f"echo Fold {number}/3; {trains}echo test_acc=0.{number}"


@pytest.mark.parametrize("finished", [[], [fold(1, ())]], ids=["skips", "evaluates"])
def test_a_retry_that_resumes_within_a_fold_keeps_every_point(lab, finished):
    first = f"{fold(1, (1, 2, 3))}; {fold(2, (1,)).rpartition(';')[0]}"
    second = "; ".join([*finished, fold(2, (2, 3)), fold(3, (1, 2, 3))])
    assert retried(lab, first, second) == (pytest.approx(0.23), "mean of 3 folds")
    points = [(point["step"], point["value"]) for point in lab.json("metrics", "--metric", "val_acc", 1)]
    assert points == list(enumerate((n / 100 for n in (11, 12, 13, 21, 22, 23, 31, 32, 33)), 1))


def test_a_result_at_the_same_step_of_each_fold_counts_for_each(lab):
    rows = "".join(f"1,2,\n2,1,\n3,,{value}\n" for value in (0.25, 0.5, 0.75))
    lab.write("rows", f"step,loss,test_acc\n{rows}")
    line = "for k in 1 2 3; do echo Fold $k/3; done; cp rows $GPUTUI_JOB_DIR/metrics.csv # {x}"
    lab.run("add", "--wait", "--gpus", 0, "--metric", "test_acc", "--matrix", "x=1,2", line)
    assert [(row["score"], row["warning"]) for row in lab.json("results")] == [(0.5, None)] * 2


def test_tables_that_appear_together_are_read_in_the_order_of_their_numbers(lab):
    line = "sleep 0.05; for k in 10 2 9; do mkdir f$k; printf 'epoch,loss\\n1,%s\\n' $k > f$k/a.csv; done"
    lab.run("add", "--wait", "--metrics-from", "all/f*/a.csv", f"mkdir new; (cd new; {line}); mv new all")
    assert [point["value"] for point in lab.json("metrics", 1)] == [2, 9, 10]


@pytest.mark.parametrize("pick", ["last", "best"])
def test_early_stopping_goes_by_the_folds_that_are_finished(lab, pick):
    """The rung is in the last fold, where the second trial is last and the third is first."""
    lab.write(
        "cv.sh",
        "for k in 1 2 3; do echo Fold $k/3; for e in 1 2 3 4 5 6; do\n"
        'echo "epoch $e/6 val_acc=0.$(echo $1 | cut -c $k)"\n'
        "[ $k$e != 31 -o $1 = 668 ] || until [ -e go ]; do sleep 0.05; done\n"
        "done; done\n",
    )
    flags = ("--metric", "val_acc", "--pick", pick, "--early-stop", "asha", "--min-step", 13)
    lab.run("add", "--gpus", 0, *flags, "--max-parallel", 2, "--matrix", "x=668,991,919", "bash cv.sh {x}")
    assert lab.reaches(3, "cancelled")["stop_cause"] == "pruned"
    lab.open("go")
    lab.run("wait", status=None)
    assert lab.states() == ["succeeded", "succeeded", "cancelled"]


def epochs(*values):
    return "".join(f"epoch {epoch} val_acc={value}\n" for epoch, value in enumerate(values, 1))


def cross_validation(form, after=""):
    return "".join(form.format(n=n, below=n - 1, end=n / 4) for n in (1, 2, 3)) + after


HEADED = "Fold {n}/3\n" + epochs(0.125, 0.2, "{end}")


@pytest.mark.parametrize(
    ("log", "score", "caveat"),
    [
        (cross_validation(HEADED, f"Training final model\n{epochs(0.5, 0.9, 1)}"), 0.5, "mean of 3 folds"),
        (cross_validation("Fold {n}/3\nval_acc: {end}\n", "val_acc: 0.5\n"), 0.5, "mean of 3 folds"),
        (
            cross_validation(HEADED + "Saved to fold{below}.pth\nNext is fold {below}\n"),
            0.5,
            "mean of 3 folds",
        ),
        (
            cross_validation("Fold {n} val_acc={end}\n") + cross_validation("Fold {n} val_acc=1.0\n"),
            0.75,
            "mean of 6 folds",
        ),
        (cross_validation(HEADED + epochs(0.1, 0.2, 0.9)), None, "several runs"),
    ],
    ids=["a final model", "their mean", "stray numbers", "two seeds of folds", "two seeds in each fold"],
)
def test_what_comes_beside_the_folds_is_none_of_them(lab, log, score, caveat):
    lab.run("add", "--wait", "cat", lab.write("log", log))
    [row] = lab.json("results", 1)
    assert (row["score"], row["score_caveat"]) == (score, caveat)


def test_a_loggers_own_numbers_for_the_folds_need_not_be_the_logs(lab):
    source = """
import gputui
for fold in range(3):
    print(f"Fold {fold + 1}/3")
    gputui.current_job().log(fold=fold)
    for value in (0.125, fold / 4):
        gputui.current_job().log(val_acc=value)
    print(f"test_acc={fold / 2}")
"""
    lab.run("add", "--wait", python(lab, source))
    assert [lab.json("results", "--metric", name, 1)[0]["score"] for name in ("val_acc", "test_acc")] == [
        0.25,
        0.5,
    ]


def test_batches_that_are_counted_anew_in_each_epoch_are_one_run(lab):
    rows = "".join(f"{epoch},{step},{4 - step}\n" for epoch in (1, 2, 3) for step in (1, 2, 3))
    lab.write("rows", f"epoch,step,loss\n{rows}")
    lab.run("add", "--wait", "cp rows $GPUTUI_JOB_DIR/metrics.csv")
    assert (lab.json("results", 1)[0]["score"], len(lab.json("metrics", 1))) == (1, 9)


def test_a_job_for_each_fold_is_judged_by_the_mean_of_its_setting(lab):
    line = "for e in $(seq 9); do echo epoch $e/9 val_acc=0.$(echo {x} | cut -c {fold}); "
    line += "[ $e != 3 -o {x} != 199 ] || until [ -e go ]; do sleep 0.05; done; done"
    flags = ("--metric", "val_acc", "--early-stop", "asha", "--min-step", 3, "--max-parallel", 3)
    lab.run("add", "--gpus", 0, *flags, "--matrix", "x=555,199", "--matrix", "fold=1..3", line)
    eventually(lambda: all((lab.job(job)["progress"] or 0) > 0.3 for job in (4, 5, 6)))
    lab.open("go")
    lab.run("wait", status=None)
    assert lab.states()[3:] == ["succeeded"] * 3


def test_one_training_may_mention_two_folds(lab):
    lab.write("rows", "step,val_acc\n1,0.25\n2,0.5\n3,0.75\n")
    line = "echo Validating on fold 9; cp rows $GPUTUI_JOB_DIR/metrics.csv; echo Testing on fold 10"
    lab.run("add", "--wait", line)
    assert lab.json("results", 1)[0]["score"] == 0.75


def test_stored_folds_that_have_no_numbers_are_joined_too():
    earlier = {"folds": {"acc": [[1, 0, 1], [2, 0, 2]]}, "first_fold": 1}
    later = {"folds": {"acc": [[3, 0, 3], [4, 0, 4]]}, "first_fold": 2}
    assert [fold.last for fold in folds_in(with_earlier_folds(later, earlier), "acc")] == [1, 3, 4]


def test_a_tables_rows_for_the_mean_and_the_deviation_are_no_folds(lab):
    lab.write("rows", "fold,val_acc\n0,0.25\n1,0.75\nmean,0.5\nstd,0.35\n")
    lab.run("add", "--wait", "--metrics-from", "a.csv", "sleep 0.05; cp rows a.csv")
    [row] = lab.json("results", 1)
    assert (row["score"], row["score_caveat"]) == (0.5, "mean of 2 folds")
