"""What tqdm, Rich and pprint make of a training loop, as they are commonly used."""

import io
import logging
from pprint import pprint

import pytest
from rich.console import Console
from rich.logging import RichHandler
from tqdm import tqdm

from tests.output.test_statements import values
from tests.output.test_steps import lines

pytestmark = pytest.mark.usefixtures("unhurried")
EPOCHS = (1, 2, 3, 4)
EVERY_DRAW, QUICK = {"mininterval": 0}, {"mininterval": 3600}


@pytest.fixture
def output():
    return io.StringIO()


@pytest.mark.parametrize("leave", [True, False])
def test_a_validation_bar_with_the_label_of_training_is_kept_apart(job, output, leave):
    for epoch in EPOCHS:
        for batches, base in ((8, 1), (3, 5)):
            for batch in (bar := tqdm(range(batches), file=output, leave=leave, **EVERY_DRAW)):
                bar.set_description(f"Epoch [{epoch}/4]")
                bar.set_postfix(loss=base + epoch / 10 + batch / 100)
    curves = job().write_by_redraw(output.getvalue()).finish().curves
    assert [step for step, _ in curves["loss"]] == list(range(32))
    assert curves["eval_loss"] == [[1, 5.12], [2, 5.22], [3, 5.32], [4, 5.42]]


@pytest.mark.parametrize("pace", [EVERY_DRAW, QUICK])
@pytest.mark.parametrize("total", ["/4", ""])
def test_a_bar_over_the_epochs_may_name_each(job, output, pace, total):
    for epoch in (bar := tqdm(EPOCHS, file=output, **pace)):
        bar.set_description(f"Epoch {epoch}{total}, Loss: 0.{epoch}5")
    run = job().write_by_redraw(output.getvalue()).finish()
    assert run.curves["loss"][1:] == [[2, 0.25], [3, 0.35], [4, 0.45]]
    last_figures = [0.25, 0.5, 0.75, 1] if pace is EVERY_DRAW else [0, 1]
    assert run.figures[-len(last_figures) :] == last_figures


@pytest.mark.parametrize("label", ["Epoch {}", ""])
def test_bars_that_are_too_quick_to_move_keep_each_epoch(job, output, label):
    for epoch in EPOCHS:
        for _ in (bar := tqdm(range(10), label.format(epoch), file=output, leave=False, **QUICK)):
            bar.set_postfix(loss=epoch)
    assert job().write(output.getvalue()).finish().curves == {"loss": [[0, 1], [10, 2], [20, 3], [30, 4]]}


def test_the_best_epoch_on_a_bar_makes_no_other_value_the_best(job, output):
    with tqdm(total=4, file=output) as bar:
        bar.set_postfix(val_loss=0.5, best_epoch=3)
    assert values(job().write(output.getvalue())) == {"val_loss": [0.5]}


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("padding", range(0, 30, 4))
@pytest.mark.parametrize("how", ["handler", "log", "print"])
def test_a_line_that_rich_has_wrapped_is_read_whole(job, output, how, padding, colour):
    console = Console(file=output, width=80, force_terminal=colour, _environ={})
    logger = logging.Logger("rich")
    logger.addHandler(RichHandler(console=console))
    for epoch in EPOCHS:
        line = f"Epoch {epoch}/4 {'-' * padding} train loss: 1.{epoch}234, train acc: 0.{epoch}111, "
        {"handler": logger.info, "log": console.log, "print": console.print}[how](
            f"{line}val loss: 2.{epoch}345, val acc: 0.{epoch}222"
        )
    true = {"train_loss": "1.{}234", "train_acc": "0.{}111", "val_loss": "2.{}345", "val_acc": "0.{}222"}
    assert job().write(output.getvalue()).finish().curves == {
        name: [[epoch, float(text.format(epoch))] for epoch in EPOCHS] for name, text in true.items()
    }


def test_the_lines_of_one_of_richs_records_are_not_joined(job, output):
    Console(file=output, width=80).log("epoch  loss  acc\n1  0.5  0.25\n2  0.25  0.75")
    assert values(job().write(output.getvalue())) == {"loss": [0.5, 0.25], "acc": [0.25, 0.75]}


def test_a_nested_dict_that_pprint_has_spread_keeps_its_splits(job, output):
    pprint({"train": {"acc": 0.75, "loss": 0.25}, "val": {"acc": 0.5, "loss": 1.5}}, output, width=20)
    expected = {"train/acc": [0.75], "train/loss": [0.25], "val/acc": [0.5], "val/loss": [1.5]}
    assert values(job().write(output.getvalue())) == expected


def test_a_table_that_is_printed_again_as_it_grows_is_one_run(job):
    rows = ["| Epoch | Loss |", "|   1   | 0.75 |", "|   2   | 0.5  |", "|   3   | 0.25 |"]
    run = job().write(lines(*rows[:2], *rows[:3], *rows)).finish()
    assert run.curves == {"loss": [[1, 0.75], [2, 0.5], [3, 0.25]]}


def test_a_tensor_of_one_element_is_its_value(job):
    run = job().write("Epoch 0 train loss: tensor([1.5]) val loss: tensor([1.75], device='cuda:0')\n")
    assert values(run) == {"train_loss": [1.5], "val_loss": [1.75]}


def test_a_home_made_bar_may_end_with_its_count(job):
    def bar(batches, loss):
        return (
            f" [=>.] Loss: {loss}{n} | Acc: 50.0% (5/10)   \b\b {n}/{batches} " for n in range(1, batches + 1)
        )

    found = values(job().write(lines("Epoch: 0", *bar(5, 1.5), *bar(2, 2.5))))
    assert (found["loss"], found["eval_loss"]) == ([1.51, 1.52, 1.53, 1.54, 1.55], [2.52])


def test_a_second_pass_of_a_bar_over_the_epochs_erases_nothing(job, output):
    for phase, epochs in enumerate((EPOCHS, EPOCHS, EPOCHS[:3])):
        for epoch in (bar := tqdm(epochs, file=output, **EVERY_DRAW)):
            bar.set_description(f"Epoch {epoch} loss {phase}.{epoch}")
    assert values(job().write(output.getvalue()))["loss"] == [
        0.1,
        0.2,
        0.3,
        0.4,
        1.1,
        1.2,
        1.3,
        1.4,
        2.1,
        2.2,
        2.3,
    ]


def test_lines_that_merely_fill_richs_width_are_not_joined(job):
    text = lines(*(f"01.03.2025 10:00:0{n} Epoch {n} val_acc 0.{n}5 {'-' * 28} time 12.3s" for n in EPOCHS))
    assert values(job().write(text)) == {"val_acc": [0.15, 0.25, 0.35, 0.45]}


def test_a_users_pattern_is_given_the_lines_as_they_were_printed(job, output):
    pprint({"train": {"acc": 0.75, "loss": 0.25}, "val": {"acc": 0.5, "loss": 1.5}}, output, width=20)
    run = job(pattern=r"^ +'loss': (?P<loss>[\d.]+)").write(output.getvalue())
    assert values(run) == {"loss": [0.25, 1.5]}
