"""What a logger puts before a line, and what a script adds to it now and then, change no series."""

import io
import json
import logging
from itertools import chain
from pathlib import Path

import pytest
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from gputui.system.home import origins_path
from tests.output.test_formats import bar
from tests.output.test_statements import values
from tests.output.test_steps import lines

pytestmark = pytest.mark.usefixtures("unhurried")

PRINTED = (
    "batch_size: 32",
    "seed: 1",
    "perceptual_loss: 0.1",
    "Epoch 1",
    "loss: 0.75",
    "evaluate:dev",
    "accuracy: 61.25%; precision: 0.125",
    "evaluate:test",
    "accuracy: 52.25%; precision: 0.375",
    "Epoch 2",
    "loss: 0.25",
)
READ = {
    "loss": [0.75, 0.25],
    "dev_accuracy": [61.25],
    "dev_precision": [0.125],
    "test_accuracy": [52.25],
    "test_precision": [0.375],
}


@pytest.mark.parametrize("logger", ["__main__", "src.train", "log\\train.log", "/data/test_bed/train.log"])
@pytest.mark.parametrize("form", ["%(asctime)s - %(name)s - %(levelname)s - ", "%(asctime)s %(name)s INFO: "])
def test_a_loggers_name_says_nothing(job, form, logger):
    records = (logging.LogRecord(logger, logging.INFO, "train.py", 12, line, (), None) for line in PRINTED)
    assert values(job().write(lines(*map(logging.Formatter(form + "%(message)s").format, records)))) == READ


@pytest.mark.parametrize(
    "before",
    [
        "",
        "2026-03-05 14:30:55.603 | INFO     | engine.trainer:log_training_loss:119 - ",
        "2026-03-05 14:30:55.603 +01:00 | INFO     | __main__:log_training_loss:11 - ",
        "14:30:55 INFO __main__:log_training_loss:11 | ",
        "2026-03-05 14:30:55.603 | SUCCESS  | __main__:<module>:19 - ",
        "I0305 14:30:55.123456 140234567 train.py:123] ",
        "[2026-03-05 14:30:55,603][src.train][INFO] - ",
        "[INFO|trainer.py:2345] 2026-03-05 14:30:55,603 >> ",
        "[03/05 14:30:55 d2.utils.events]: ",
        "2026-03-05 14:30:55 | INFO | fairseq_cli.train | ",
        "2026-03-05 14:30:55,603 - train.py[line:123] - INFO: ",
        "Thu 05 Mar 2026 14:30:55 INFO  ",
        "2026-03-05T14:30:55.603Z ",
        "\x1b[36m(train_fn pid=12345)\x1b[0m ",
        "[rank0]: ",
    ],
)
def test_a_preamble_says_nothing(job, before):
    assert values(job().write(lines(*(before + line for line in PRINTED)))) == READ


@pytest.mark.parametrize("after", [" *", " (last best: 0.875)", " (best at epoch 1)", " -> saving model"])
def test_a_remark_on_some_lines_tears_no_series(job, after):
    run = job().write(lines("val acc: 0.875", f"val acc: 0.625{after}", "val acc: 0.9375"))
    assert values(run)["val_acc"] == [0.875, 0.625, 0.9375]


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (
            [
                "== 1-hop QA",
                "some questions",
                "MRR: 0.625",
                "== 2-hop QA",
                "some questions",
                "MRR: 0.125",
            ],
            {"1-hop_MRR": [0.625], "2-hop_MRR": [0.125]},
        ),
        (
            ["lang: af", "the report", "f1: 0.625", "lang: ar", "the report", "f1: 0.125"],
            {"af_f1": [0.625], "ar_f1": [0.125]},
        ),
        (
            ["building model", "one batch", "loss: 0.625", "one batch", "loss: 0.125"],
            {"loss": [0.625, 0.125]},
        ),
        (
            [
                "Epoch: 0 loss: 1.5",
                "Batch 20 score 0.5",
                "Epoch 0 summary: {'loss': 0.75}",
                "Epoch: 1 loss: 0.5",
            ],
            {"loss": [1.5, 0.5], "loss_2": [0.75], "score": [0.5]},
        ),
    ],
)
def test_a_heading_some_lines_up_tells_what_is_measured(job, printed, expected):
    assert values(job().write(lines(*printed))) == expected


@pytest.mark.parametrize(
    "between",
    [
        "Saved checkpoint-{n}00",
        "Processing file shard{n}",
        "Took 0.{n}5 seconds",
        "{n}-th epoch",
        "state {n}",
    ],
)
def test_a_line_that_differs_in_each_pass_tears_no_loop(job, between):
    passes = ((between.format(n=n), "Training...", f"loss: 0.{n}25") for n in range(1, 5))
    assert values(job().write(lines(*chain(*passes)))) == {"loss": [0.125, 0.225, 0.325, 0.425]}


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("[12:30:01 Train] ", "[12:30:01 Val] ", ("loss", "val_loss")),
        (
            "[2026-03-05 12:30:01][trainer][INFO] - ",
            "[2026-03-05 12:30:01][evaluation][INFO] - ",
            ("loss", "eval_loss"),
        ),
        ("12:30:01 - generator - INFO - ", "12:30:01 - critic - INFO - ", ("generator_loss", "critic_loss")),
        ("(Client pid=11) ", "(Server pid=12) ", ("client_loss", "server_loss")),
    ],
)
def test_two_loggers_are_two_statements(job, first, second, names):
    epochs = ((f"{first}Epoch {n} loss {n}.25", f"{second}Epoch {n} loss {n}.75") for n in (1, 2))
    assert values(job().write(lines(*chain(*epochs)))) == {names[0]: [1.25, 2.25], names[1]: [1.75, 2.75]}


def test_a_count_with_a_total_is_the_jobs_even_after_the_best(job):
    assert job().write("val_acc 0.84 best_val_acc 0.85 iter 100/400\n").report[0] == 0.25


def test_each_bar_that_rich_leaves_in_a_file_is_another_loop(job):
    printed = io.StringIO()
    columns = (
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "{task.fields[end]}",
    )
    for loss in (0.75, 0.25):
        with Progress(*columns, console=Console(file=printed, width=100, force_terminal=False)) as bars:
            bars.add_task("Training", total=4, completed=4, end=f"loss={loss}")
    assert job().write(printed.getvalue()).finish().curves == {"loss": [[4, 0.75], [8, 0.25]]}


def test_a_series_is_traced_to_its_own_line_after_a_trainers_dict(job):
    run = (
        job()
        .write(lines(bar("", 1, 4), "{'loss': 0.5, 'learning_rate': 0.1, 'epoch': 0.5}", "BLEU: 12.5"))
        .finish()
    )
    assert json.loads(Path(origins_path(str(run.log))).read_text())["BLEU"] == "BLEU: 12.5"
