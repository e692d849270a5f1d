"""What real libraries wrote."""

import io
import random
from pathlib import Path

import pytest
from tqdm import tqdm

pytestmark = pytest.mark.usefixtures("unhurried")
CAPTURES = Path(__file__).parent / "captures"
EIGHTHS = [step / 8 for step in range(9)]
EXPECTED = {
    "tqdm": ([0, 0.083, 0.167, 0.25, 0.333], {"loss": 0.167, "lr": 1e-5}),
    "transformers": (EIGHTHS[::2], {"loss": 0.8445, "eval_loss": 0.7536, "train_loss": 0.7537}),
    "keras": ([0, 0.5, 1, 0, 0.5, 1], {"loss": 1.387, "mae": 0.8913, "val_loss": 1.8885}),  # two fits
    "lightning-tqdm": ([None, 1], {"train_loss": 0.618, "val_loss": 1.23}),  # it gives no length beforehand
    "lightning-rich": ([1], {"train_loss": 1.397, "val_loss": 0.887}),
    "lightning-rich-forced-colour": (EIGHTHS, {"train_loss": 1.341, "val_loss": 0.92}),
}


def capture(name):
    return (CAPTURES / f"{name}.log").read_bytes()


@pytest.mark.parametrize("name", EXPECTED)
def test_figures_and_metrics(job, name):
    figures, metrics = EXPECTED[name]
    run = job().write_by_redraw(capture(name)).finish()
    assert run.figures == figures
    assert metrics.items() <= run.metrics.items()
    assert not run.metrics.keys() & {"epoch", "v_num", "params"}


@pytest.mark.parametrize("name", EXPECTED)
def test_where_the_writes_are_cut_changes_nothing(job, name):
    data = capture(name)
    whole = job().write(data).finish().report
    for seed in range(6):
        chance, run, start = random.Random(seed), job(), 0
        while start < len(data):
            size = chance.randint(1, 8 << seed)
            run.write(data[start : start + size])
            start += size
        assert run.finish().report == whole
        if name != "keras":
            assert set(run.figures) <= {None, *EXPECTED[name][0]}


def test_curves_hold_each_observation_once(job):
    curves = job().write(capture("transformers")).finish().curves
    assert [value for _, value in curves["loss"]] == [0.673, 0.8347, 0.6627, 0.8445]
    curves = job().write(capture("lightning-tqdm")).finish().curves
    assert curves["val_loss"] == [[4, 1.29], [8, 1.23]]


@pytest.mark.parametrize("style", [{}, {"ascii": True}, {"ncols": 0}, {"colour": "green"}, {"unit": "batch"}])
def test_real_tqdm(job, style):
    file = io.StringIO()
    for epoch in (1, 2):
        for step in (bar := tqdm(range(4), f"Epoch {epoch}/2", file=file, mininterval=0, **style)):
            bar.set_postfix(loss=1 / (epoch + step))
        list(tqdm(range(3), "Validating", file=file, mininterval=0, **style))
    run = job().write_by_redraw(file.getvalue())
    assert (run.figures, run.metrics) == (EIGHTHS, {"loss": 0.2})


@pytest.mark.parametrize("leave", [True, False])
def test_real_nested_bars_combine(job, leave):
    file = io.StringIO()
    for _ in tqdm(range(2), file=file, mininterval=0, position=0):
        list(tqdm(range(4), file=file, mininterval=0, position=1, leave=leave))
    assert job().write_by_redraw(file.getvalue()).figures == EIGHTHS


@pytest.mark.parametrize(
    "said",
    [
        "│       max_epochs: 2",
        "Namespace(lr=0.1, epochs=2, warmup_epochs=1)",
        "{'max_epochs': 2, 'min_epochs': 1, 'max_steps': -1}",
        "train.py --num_epochs 2",
        "trainer.max_epochs=9999 trainer.max_steps=8",
        "max_epochs: 2\nwarmup:\n  epochs: 1",
    ],
)
def test_lightnings_bar_gives_progress_once_the_log_says_how_long_training_is(job, said):
    run = job().write(said + "\n").write_by_redraw(capture("lightning-tqdm")).finish()
    assert [figure for figure in run.figures if figure is not None] == EIGHTHS


@pytest.mark.parametrize(
    ("said", "figures"),
    [
        ("max_steps: 4\naccumulate_grad_batches: 2", [0, 0.25, 0.5, 0.75, 1]),
        ("max_epochs: 2\nmax_epochs: 5", [None, 1]),
        ("warmup epochs: 4", [None, 1]),
        ("max_epochs: -1", [None, 1]),
        ("max_epochs: 1", [0, 0.25, 0.5, 0.75, 1, None, 1]),
    ],
)
def test_lightnings_length_is_used_only_while_it_is_credible(job, said, figures):
    run = job().write(said + "\n").write_by_redraw(capture("lightning-tqdm")).finish()
    assert run.figures[-len(figures) :] == figures
    assert set(run.figures[: -len(figures)]) <= {None}


def test_nested_bars_of_one_length_are_two_loops(job):
    file = io.StringIO()
    for _ in tqdm(range(2), file=file, mininterval=0, position=0):
        list(tqdm(range(2), file=file, mininterval=0, position=1, leave=False))
    assert job().write_by_redraw(file.getvalue()).figures == EIGHTHS[::2]


def test_another_programs_bare_epoch_may_count_from_one_and_gives_no_figure(job):
    assert job().write("epochs=2\nEpoch 1:  50%|# | 2/4 [00:00<00:00, 9it/s, loss=1]\n").figures == [None]


@pytest.mark.parametrize("width", range(56, 100, 3))
def test_a_bar_that_is_cut_at_its_width_gives_its_progress_and_no_cut_number(job, width):
    output, true = io.StringIO(), {"acc": [], "loss": [], "lr": [1.5e-5], "val_loss": [0.75, 0.375]}
    for epoch in (1, 2):
        with tqdm(total=3, desc=f"Epoch {epoch}/2", ncols=width, mininterval=0, file=output) as bar:
            for step in range(3):
                true["acc"].append(10 * epoch + step + 0.25)
                true["loss"].append(round(0.98765 / (epoch + step), 5))
                bar.set_postfix(acc=str(true["acc"][-1]), loss=str(true["loss"][-1]), lr=1.5e-5)
                bar.update()
            print(f"Val loss: {0.75 / epoch}, took 3 s", file=output)
    run = job().write_by_redraw(output.getvalue()).finish()
    assert run.figures == [0, 0.167, 0.333, 0.5, 0.667, 0.833, 1]
    assert [value for _, value in run.curves["val_loss"]] == true["val_loss"]
    for name, points in run.curves.items():
        assert all(any(value == pytest.approx(each, rel=0.01) for each in true[name]) for _, value in points)
