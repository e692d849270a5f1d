"""At which step a value from a log goes."""

import pytest

from gputui.metrics.curves import Curves
from gputui.metrics.formats import FormatReader
from gputui.metrics.pointfile import PointWriter
from gputui.metrics.progress import Progress
from gputui.metrics.recorder import ValueRecorder
from tests.output.test_captures import capture
from tests.output.test_formats import bar

pytestmark = pytest.mark.usefixtures("unhurried")


def lines(*texts):
    return "".join(f"{text}\n" for text in texts)


def steps(run, name="loss"):
    return [step for step, _ in run.curves[name]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lines("loss=3", "loss=2"), [1, 2]),
        (lines("step 10 loss=3", "step 20 loss=2"), [10, 20]),
        (lines("Epoch [1/5] Step [500/600] loss=3", "Epoch [2/5] Step [400/600] loss=2"), [500, 1000]),
        (lines("Epoch [1/5] Step [600/600] loss=3", "Epoch [2/5] Step [600/600] loss=2"), [600, 1200]),
        (lines("Epoch [3/5] Step [100/600] loss=3"), [1300]),
        (lines(bar("Epoch 3", 100, 600, "loss=3")), [1300]),
        (lines("epoch 3 step 1300/3000 loss=3", "epoch 4 step 1900/3000 loss=2"), [1300, 1900]),
        (lines("epoch 3/5 step 1300/3000 loss=3"), [1300]),
        (lines("epoch 3 step 500/600 loss=3", "epoch 4 step 100/600 loss=2"), [500, 1900]),
        (
            lines("epoch 1 batch 50 loss=3", "epoch 1 batch 100 loss=2", "epoch 2 batch 50 loss=1"),
            [50, 100, 150],
        ),
        (lines("epoch 2 batch 5/10 global_step=15 loss=3"), [15]),
        (lines("step 100 loss=4", "step 200 loss=3", "step 300 loss=2", "step 200 loss=1"), [100, 200, 300]),
        (lines("step 50/100 loss=3", "step 100/100 loss=2", "step 10/40 loss=1"), [50, 100, 110]),
        (
            "".join(
                bar(f"Epoch {epoch}", done, 9, f"loss={done}") for epoch, done in ((1, 1), (2, 1), (2, 2))
            ),
            [1, 2],
        ),
        (lines("epoch 5 loss=3", "epoch 10 loss=2"), [5, 10]),
        (lines("epoch 0.5 loss=3", "epoch 1.5 loss=2"), [0.5, 1.5]),
        (lines("{'loss': 2, 'epoch': 1.5}"), [1.5]),
        (lines("epoch 1 loss=3", "epoch 1 loss=2"), [1, 1]),
        (
            lines(
                *(f"fold {fold} epoch {epoch} loss=0.{fold}{epoch}" for fold in (1, 2) for epoch in (1, 2))
            ),
            [1, 2, 3, 4],
        ),
        (
            lines(*(f"epoch {epoch} loss=0.{fold}{epoch}" for fold in (1, 2) for epoch in (0, 1))),
            [0, 1, 2, 3],
        ),
        (lines("Epoch 4/9", "loss=3", "Epoch 5/9", "loss=2"), [4, 5]),
        (lines("seed: 1", "epoch: 300", "Epoch 1", "loss=3"), [1]),
        (lines("step 40 acc=0.5", "loss=3"), [40]),
        (lines("Step 40", "loss=3"), [40]),
        (lines("Working ━━━━━━━━ 4/4 0:00:01", "Epoch [1/5] Step [100/600] loss=3"), [100]),
        (lines("Warmup ends at step 500", "loss=3", "loss=2"), [1, 2]),
        (lines("step 10/40 global_step 5 loss=3", "step 20/40 global_step 10 loss=2"), [5, 10]),
        (lines(bar("", 4, 9), "{'epoch': 0, 'loss': 3}", bar("", 5, 9)), [5]),
        (lines("Epoch 1", "Loss of the epoch:0.75", "Epoch 2", "Loss of the epoch:0.5"), [1, 2]),
        (lines(bar("", 7, 10), "loss=3"), [1]),
        (lines("epoch 1 step 100 loss=3", "epoch 1 loss=2", "epoch 2 step 200 loss=1"), [100, 200]),
        (lines("epoch 1 loss=3", "epoch 2 loss=2", "epoch 3 step 900 loss=1"), [1, 2]),
        (lines("epoch 1 loss=3", "epoch 2 loss=2", "Best epoch 1", "epoch 3 loss=1"), [1, 2, 3]),
        (lines("[10]\tloss:3", "[20]\tloss:2"), [10, 20]),
        (lines("50 [critic loss: 3.5]", "100 [critic loss: 2.5]"), [50, 100]),
        (lines("epoch/iter: 3/500  loss: 3.5"), [500]),
        (lines("step 1k loss=3", "step: 1.5K | loss=2"), [1000, 1500]),
        (lines("Epoch id: 1, Training steps: 40, loss=3"), [40]),
        (lines("loss=3", "Epoch 1 done", "loss=2", "Epoch 2 done", "loss=1"), [0, 1, 2]),
        (lines("Epoch 1 done", "loss=3", "Epoch 2 done", "loss=2"), [1, 2]),
        (lines("epoch 1", bar("", 9, 9, "loss=3"), "epoch 2", bar("", 9, 9, "loss=2")), [9, 18]),
        (lines(bar("Epoch 1", 9, 9, "loss=3"), bar("Epoch 2", 9, 9, "loss=2")), [9, 18]),
        (lines("epoch 8 acc=3", "Epoch 5 was the best", "loss=2"), [8]),
        (lines("Episode Num: 7 loss=3"), [7]),
        (lines("Resumed from last.pt at step 900", "loss=3"), [900]),
        (lines("Iteration 90, acc=0.5", "Iteration 100, testing", "loss=3"), [100]),
        (lines("step 90 acc=0.5", "Evaluating the weights at step 40", "loss=3"), [90]),
    ],
)
def test_steps_of_the_loss(job, text, expected):
    assert steps(job().write(text)) == expected


def test_a_bar_and_a_print_of_the_same_steps_do_not_push_each_other_on(job):
    text = (f"{bar('', n, 6, f'loss={n}')}\nstep {n + 1}/6 loss={n}.5" for n in range(6))
    assert max(steps(job().write(lines(*text)))) == 6


def test_prints_that_count_epochs_from_0_follow_a_bar_that_counts_from_1(job):
    text = (f"{bar(f'Epoch {n + 1}/3', 9, 9, 'loss=1')}\nEpoch {n}: val_acc=0.{n}" for n in range(3))
    assert steps(job().write(lines(*text)), "val_acc") == [1, 2, 3]


def test_an_evaluation_leaves_one_point_and_its_batches_are_not_steps(job):
    evaluation = ("Test: [0/9] acc 0.9 (0.9)", "Test: [5/9] acc 0.5 (0.7)", "* acc 0.625")
    run = job().write(lines("Epoch: [2][10/50] acc 0.5 (0.5)", *evaluation))
    assert run.curves["test_acc"] == [[2, 0.625]]


def test_an_evaluation_may_state_the_step_of_training(job):
    run = job().write(lines("step 90 loss=1", "Validation at step 100: val_loss=2"))
    assert steps(run, "val_loss") == [100]


def test_points_move_with_a_name_that_turns_out_to_be_one_splits(job):
    training = (f"09:00 Train epoch {epoch} acc=0.{epoch}" for epoch in (1, 2))
    run = job().write(lines(*training)).write(lines("09:01 Valid epoch 2 acc=0.15"))
    assert run.curves == {"train_acc": [[1, 0.1], [2, 0.2]], "valid_acc": [[2, 0.15]]}
    assert run.metrics == {"train_acc": 0.2, "valid_acc": 0.15}


def test_transformers_dicts_are_at_the_step_of_its_bar(job):
    run = job().write_by_redraw(capture("transformers"))
    assert (steps(run), steps(run, "eval_loss")) == ([2, 4, 6, 8], [4, 8])


def test_the_bar_after_a_dict_corrects_the_one_before(job):
    run = job()
    for lagging, exact in ((7, 10), (10, 20), (29, 30)):
        entries = {"loss": exact / 100, "learning_rate": 0.1, "epoch": exact / 40}
        run.write(bar("", lagging, 40) + f"\r   \r{entries}\n")
        assert run.write(bar("", exact, 40)).metrics["loss"] == exact / 100
    assert run.curves["loss"] == [[10, 0.1], [20, 0.2], [30, 0.3]]


def test_transformers_dicts_are_at_their_epoch_when_the_bar_is_in_another_stream(job):
    run = job()
    run.write(bar("", 10, 40), path=run.errors).write("{'loss': 1, 'learning_rate': 0.1, 'epoch': 0.25}\n")
    assert steps(run) == [0.25]


def test_keras_has_a_point_for_each_epoch_of_each_fit(job):
    assert steps(job().write(capture("keras")).finish(), "val_loss") == [3, 6, 9, 12]


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"(?P<step>\d+) (?P<loss>\S+)", lines("10 3", "20 2"), [10, 20]),
        (r"(?P<epoch>\d+) (?P<loss>\S+)", lines("4 3", "5 2"), [4, 5]),
        (
            r"(?P<epoch>\d)/(?P<epochs>\d) (?P<step>\d)/(?P<total>\d) (?P<loss>\S+)",
            lines("2/3 4/8 3", "3/3 4/8 2"),
            [12, 20],
        ),
        (r"S(?P<step>\d+)|L(?P<loss>\S+)", lines("S10", "L3", "S20", "L2"), [10, 20]),
        (r"L(?P<loss>\S+)", lines("L3", "L2"), [1, 2]),
    ],
)
def test_a_jobs_own_pattern_gives_the_step(job, pattern, text, expected):
    assert steps(job(pattern).write(text)) == expected


def read(text, ranking_metric=None):
    curves = Curves(PointWriter("never written"), ranking_metric)
    FormatReader(Progress(), curves, ValueRecorder(curves)).read(text)
    return {name: latest.value for name, latest in curves.by_name.items()}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("energy: 12", "energy"),
        ("The search ended with Energy 12", "Energy"),
        ("The search ended with energy: 12", "energy"),
        ("Energy: 12", "energy"),
        ("train_time=12 loss=0.5", "train_time"),
        ("model_size: 12", "model_size"),
        ('result {"energy": 12, "seed": 1}', "energy"),
    ],
)
def test_the_ranking_metric_is_read_whatever_its_name(line, name):
    assert name not in read(line)
    assert read(line, name)[name] == 12


@pytest.mark.parametrize("form", ["{}=0.5", '"{}": 0.5'])
def test_a_line_of_many_long_names(form):
    names = [f"{number}".rjust(123, "x") + "_loss" for number in range(400)]
    line = ", ".join(map(form.format, names))
    assert list(read("{" + line + "}" if '"' in form else line)) == names


def test_an_epoch_that_is_no_number_is_no_step(job):
    entries = "{'loss': 0.5, 'learning_rate': 0.1, 'epoch': inf}"
    assert steps(job().write(lines(bar("", 4, 8), entries, bar("", 1, 6)))) == [1]


def test_bars_that_are_drawn_only_empty_and_full_keep_each_epoch(job):
    full = (bar(f"Epoch {epoch}/3: ", 4, 4, f", loss=0.{epoch}") for epoch in (1, 2, 3))
    assert steps(job().write(lines(bar("Epoch 1/3: ", 0, 4), *full))) == [4, 8, 12]


def test_a_new_fold_repeats_no_epoch_wherever_it_first_reports(job):
    text = lines(
        "Fold 1", "epoch 10 loss=1", "epoch 40 loss=2", "Fold 2", "epoch 20 loss=3", "epoch 40 loss=4"
    )
    assert steps(job().write(text)) == [10, 40, 60, 80]
