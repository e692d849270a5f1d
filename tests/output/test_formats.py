import math

import pytest

pytestmark = pytest.mark.usefixtures("unhurried")


def bar(label, done, total, postfix="", rate="8.28it/s"):
    details = ", ".join(filter(None, ["00:01<00:02", rate, postfix]))
    return f"\r{label and label + ': '}{100 * done // total:3}%|##  | {done}/{total} [{details}]"


@pytest.mark.parametrize(
    ("line", "progress", "metrics"),
    [
        ("step 120/1000 loss=0.31 val_acc: 87.5%", 0.12, {"loss": 0.31, "val_acc": 87.5}),
        ("step 1,000/10,000 loss=-1e-3", 0.1, {"loss": -0.001}),
        ("Step 10 of 40, loss: tensor(0.5, grad_fn=<Nll>)", 0.25, {"loss": 0.5}),
        ("Epoch [2/5], Step [300/600], Loss: 0.2", 0.3, {"loss": 0.2}),
        ("loss: 0.4  [30000/60000]", 0.5, {"loss": 0.4}),
        ("step 250: train loss 1.9, val loss 2.05, time 12.3ms", None, {"train_loss": 1.9, "val_loss": 2.05}),
        (
            '{"step": 4, "total_steps": 8, "loss": 0.5, "eval": {"f1": 0.25}}',
            0.5,
            {"loss": 0.5, "eval/f1": 0.25},
        ),
        ("{'loss': 0.6, 'learning_rate': 1e-05, 'epoch': 0.5}", None, {"loss": 0.6, "learning_rate": 1e-5}),
        ("progress: 40%", 0.4, {}),
        ("loss: 1,234.5", None, {"loss": 1234.5}),
        ("\x1b[32mloss\x1b[0m=inf", None, {"loss": math.inf}),
        (bar("Epoch 1/3", 3, 4, "loss=0.167"), 0.25, {"loss": 0.167}),
        (" 50%|##| 2.50M/5.00M [00:00<00:00, 20.7Mit/s]", 0.5, {}),
        ("12it [00:01, 8.30it/s, loss=0.5]", None, {"loss": 0.5}),
        (bar("      2/100      2.5G      1.2      640", 4, 8), 0.015, {}),
        ("03/15 10:00:00 - INFO - loss=0.5", None, {"loss": 0.5}),
        ("[03/15 10:00:00] Epoch 1/4 [10/20] loss=0.5", 0.125, {"loss": 0.5}),
        (
            "Test set: Average loss: 0.0483, Accuracy: 9843/10000 (98%)",
            None,
            {"test_loss": 0.0483, "test_accuracy": 98.43},
        ),
        ("val Loss: 0.2 Acc: 0.9", None, {"val_loss": 0.2, "val_acc": 0.9}),
        ("[eval] eval_loss=0.2 acc=0.9 lr=0.1", None, {"eval_loss": 0.2, "eval_acc": 0.9, "lr": 0.1}),
        ("val loss 0.2, train loss 0.1, acc 0.9", None, {"val_loss": 0.2, "train_loss": 0.1, "acc": 0.9}),
    ],
)
def test_one_line(job, line, progress, metrics):
    run = job().write(line + "\n")
    assert (run.report[0], run.metrics) == (progress and pytest.approx(progress), metrics)


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-02 12:30:01 torch 2.1.0 /data/1/2 python: 3.11.2 date: 2024-01-02 version=1.2",
        "Namespace(lr=0.1, batch_size=32, epochs=10)",
        '{"lr": 0.1, "batch_size": 32}',
        "Found 3/4 files",
        "Downloading: step 1/3",
        "step 12/10",
        "saved runs/loss=0.3/model.pt",
        bar("model.safetensors", 5, 10, rate="8MB/s"),
        bar("Loading checkpoint shards", 1, 2),
        'Traceback (most recent call last):\n  File "a.py", line 3\n    loss = 0.5\nValueError: loss=0.5',
    ],
)
def test_what_is_neither_progress_nor_a_metric(job, text):
    assert job().write(text + "\n").finish().report == (None, None, None, None)


@pytest.mark.parametrize("line", ["loss=nan", '{"loss": NaN}', "{'loss': 'nan'}"])
def test_nan_is_a_value(job, line):
    assert math.isnan(job().write(f"loss=0.5\n{line}\n").metrics["loss"])


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("".join(f"Epoch {epoch}/4 loss=0.5\n" for epoch in (1, 2, 3, 4)), [0.25, 0.5, 0.75, 1]),
        ("".join(f"epoch {epoch}/4 loss=0.5\n" for epoch in (0, 1, 2, 3)), [0.25, 0.5, 0.75, 1]),
        (
            "epoch 1/2\n" + bar("", 2, 4) + bar("", 4, 4) + "\nepoch 2/2\n" + bar("", 2, 4),
            [0, 0.25, 0.5, 0.75],
        ),
        (bar("", 5, 10) + "\n" + bar("Evaluating", 1, 4) + "\n" + bar("", 6, 10), [0.5, 0.6]),
        (bar("", 5, 10, "loss=1") + "\n" + bar("", 1, 4) + bar("", 4, 4) + bar("", 6, 10), [0.5, 0.6]),
        ("step 5/10 loss=1\nstep 4/10 loss=1\nstep 6/10 loss=1\n", [0.5, 0.6]),
        ("step 9/10 loss=1\nstep 1/10 loss=1\nstep 2/10 loss=1\n", [0.9, None]),
        ("step 10/40 global_step 5 loss=1\nstep 20/40 global_step 10 loss=1\n", [0.25, 0.5]),
        (bar("Epoch 2/2", 4, 4, "loss=1") + "\nEpoch 1/2 loss=1\nEpoch 2/2 loss=1\n", [1, 0.5, 1]),
        ("".join(f'{{"epoch": 1, "step": {n}, "total_steps": 4, "loss": 1}}\n' for n in (1, 2)), [0.25, 0.5]),
        ("[CV 1/5] Epoch 1/2 loss=1\n[CV 1/5] Epoch 2/2 loss=1\n", [0.5, 1]),
    ],
    ids=[
        *("from 1", "from 0", "inner bars", "evaluation", "unlabelled", "slower worker", "repeats"),
        *("two steps", "second phase", "dicts", "cross-validation"),
    ],
)
def test_one_figure_for_the_job(job, text, figures):
    assert job().write_by_redraw(text).figures == figures


def test_a_validation_bar_does_not_overwrite_the_training_loss(job):
    assert job().write(bar("", 1, 4, "loss=0.5") + bar("Validating", 1, 4, "loss=9")).metrics == {"loss": 0.5}


@pytest.mark.parametrize(
    ("pattern", "text", "figures", "metrics"),
    [
        (
            r"(?P<step>\d+) of (?P<total>[\d,]+) E=(?P<energy>\S+)",
            "5 of 1,000 E=-3.5\n",
            [0.005],
            {"energy": -3.5},
        ),
        (r"done (?P<percent>\d+%)", "done 40%\nstep 9/10 loss=1\n", [0.4], {}),
        (
            r"E(?P<epoch>\d)/(?P<epochs>\d)|S(?P<step>\d)/(?P<total>\d)",
            "E1/2\nS1/2\nE2/2\n",
            [0, 0.25, 0.5],
            {},
        ),
        (r"round (?P<epoch>\d)/(?P<epochs>\d)", "round 1/4\n", [0.25], {}),
        (r"(?P<step>\S+)/(?P<total>\S+) (?P<score>\w+)", "1/0 high\ninf/2 low\n", [None], {}),
    ],
)
def test_a_jobs_own_pattern_replaces_the_built_in_ones(job, pattern, text, figures, metrics):
    run = job(pattern).write_by_redraw(text).finish()
    assert (run.figures, run.metrics) == (figures, metrics)
