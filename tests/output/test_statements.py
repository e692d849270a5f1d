"""One print statement gives one series, and a series is only ever added to."""

import json
import math

import pytest

from tests.output.test_formats import bar
from tests.output.test_steps import lines

pytestmark = pytest.mark.usefixtures("unhurried")


def values(run):
    return {name: [value for _, value in points] for name, points in run.finish().curves.items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            lines("epoch 1 step 1 loss=3", "epoch 1 loss=2.5", "epoch 2 step 2 loss=2", "epoch 2 loss=1.5"),
            {"loss": [3, 2], "epoch_loss": [2.5, 1.5]},
        ),
        (
            lines("initial loss: 9.25", "step 1 loss: 3", "step 2 loss: 2"),
            {"initial_loss": [9.25], "loss": [3, 2]},
        ),
        (
            lines(
                "epoch 1 loss=0.681926 val_loss=0.684918",
                "wandb: Run summary:",
                "wandb:     loss 0.68193",
                "wandb: val_loss 0.68492",
            ),
            {"loss": [0.681926], "val_loss": [0.684918]},
        ),
        (
            lines("loss: 9.25", "step 1 loss: 3", "step 2 loss: 2", "loss: 1.25"),
            {"epoch_loss": [9.25, 1.25], "loss": [3, 2]},
        ),
        (lines("loss: 1.0", "step 1 loss: 3"), {"loss": [3]}),
        (
            lines("[warmup] epoch 1 acc=0.1", "[main] epoch 2 acc=0.2", "epoch 3 (improved) lr=0.1 acc=0.3"),
            {"acc": [0.1, 0.2, 0.3], "lr": [0.1]},
        ),
        (
            lines("Epoch 1", "(improved) val_acc=0.5", "Epoch 2", "(worse) val_acc=0.25"),
            {"val_acc": [0.5, 0.25]},
        ),
        (
            lines("Initial evaluation at epoch 0: val_acc=0.1", "Epoch 1/3 val_acc=0.5"),
            {"val_acc": [0.1, 0.5]},
        ),
        (
            lines("Sanity step 0: val_loss=2.25", "Epoch 1 val_loss=0.75", "Epoch 2 val_loss=0.25"),
            {"sanity_val_loss": [2.25], "val_loss": [0.75, 0.25]},
        ),
        (lines("Epoch 1 loss=0.75", "Epoch 2 saving checkpoint, loss=0.5"), {"loss": [0.75, 0.5]}),
        (lines("rank=8, epoch=1, val_loss=0.5"), {"val_loss": [0.5]}),
        (
            lines("INFO Rank 0: epoch 1 loss=0.5", "INFO Rank 1: epoch 1 loss=0.75"),
            {"loss": [0.5], "rank1/loss": [0.75]},
        ),
        (
            lines(*(f"step {step} loss={step}.5" for step in (10, 20, 30, 40, 25, 50))),
            {"loss": [10.5, 20.5, 30.5, 40.5, 25.5, 50.5]},
        ),
        (lines("step 1 loss=3", "step 2 loss=2", "Final loss=0.25"), {"loss": [3, 2], "final_loss": [0.25]}),
        (lines("step 1 loss=3", "step 2 loss=2.1251", "Final loss=2.125"), {"loss": [3, 2.1251]}),
        (
            lines("Mon Dec 31 step 1 loss=3", "Tue Jan 1 step 2 loss=2 acc=0.5 *"),
            {"loss": [3, 2], "acc": [0.5]},
        ),
        (
            lines("val batch 1 loss=3", "val batch 2 loss=2", "val loss=2.5"),
            {"batch_val_loss": [3, 2], "val_loss": [2.5]},
        ),
        (
            lines("step 1 val_acc=0.5", "step 2 val_acc=0.75", "step 2 val_acc=0.25"),
            {"val_acc": [0.5, 0.75], "val_acc_afterwards": [0.25]},
        ),
        (
            lines("step 1 acc=0.5", "step 1 acc=0.75", "step 2 acc=0.25", "step 2 acc=1.0"),
            {"acc": [0.5, 0.75, 0.25, 1]},
        ),
        (
            lines("val_acc=0.1", "Epoch 1", "val_acc=0.5", "Epoch 2", "val_acc=0.75"),
            {"val_acc": [0.1, 0.5, 0.75]},
        ),
        (
            lines(*(f"step {step} loss={loss}" for step, loss in ("19", "28", "37", "46", "53", "35", "44"))),
            {"loss": [9, 8, 5, 4, 3]},
        ),
    ],
)
def test_series(job, text, expected):
    assert values(job().write(text)) == expected


def test_an_evaluation_after_training_is_kept_apart_even_at_a_step_of_its_own(job):
    dicts = {
        5: {"eval_loss": 0.5, "eval_runtime": 1.0, "epoch": 0.5},
        8: {"train_runtime": 9.0, "train_loss": 0.7, "epoch": 0.8},
    }
    text = "".join(f"{bar('', step, 8)}\n{entries}\n{bar('', step, 8)}" for step, entries in dicts.items())
    run = job().write(f"{text}\n{ ({'eval_loss': 0.25, 'eval_runtime': 1.0, 'epoch': 0.8}) }\n")
    assert values(run) == {"eval_loss": [0.5], "train_loss": [0.7], "eval_loss_afterwards": [0.25]}


@pytest.mark.parametrize("form", ["Fold {fold}/2\n{epochs}", "{epochs}fold {fold} is done\n"])
def test_announced_folds_are_told_apart(job, form):
    def epochs(fold):
        return lines(*(f"epoch {epoch} val_acc=0.{fold}{value}" for epoch, value in ((1, 1), (2, 9), (3, 5))))

    run = job().write("".join(form.format(fold=fold, epochs=epochs(fold)) for fold in (1, 2))).finish()
    assert run.report[3]["folds"] == {"val_acc": [[0.15, 0.11, 0.19, 3, 1], [0.25, 0.21, 0.29, 6, 2]]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "".join(
                f"Fold {n + 1}/3\nEpoch 1/1 val_acc={value}\n" for n, value in enumerate((0.5, 0.75, 0.75))
            ),
            [0.5, 0.75, 0.75],
        ),
        (
            "".join(f"Fold {n % 2 + 1}/2\nEpoch 1 val_acc=0.{n}5\n" for n in range(4)),
            [0.05, 0.15, 0.25, 0.35],
        ),
        (lines(*(json.dumps({"fold": n, "epoch": 1, "val_acc": n / 4}) for n in (1, 2))), [0.25, 0.5]),
        (
            lines("FOLD 1", "val_acc=0.25", "FOLD 2", "val_acc=0.5", "Refitting on all data", "val_acc=1.0"),
            [0.25, 0.5],
        ),
    ],
)
def test_each_fold_counts_once(job, text, expected):
    assert [last for last, *_ in job().write(text).finish().report[3]["folds"]["val_acc"]] == expected


def test_each_metric_has_the_line_that_it_came_from(job):
    run = job().write(lines("step 1 loss=3", "step 2 loss=2", "\x1b[1mTest accuracy: 0.5")).finish()
    origins = json.loads(run.log.with_name("log.origins").read_text())
    assert origins == {"loss": "step 1 loss=3", "test_accuracy": "Test accuracy: 0.5"}


@pytest.mark.parametrize(("first", "each"), [(0, 1), (1, 1), (1, 125)])
def test_the_length_of_the_ranking_metric_is_known_early(job, first, each):
    if each == 1:
        text = lines(*(f"epoch {epoch}/8 val_loss=0.5" for epoch in (first, first + 1)))
    else:
        text = lines(*(f"step {step * each}/{8 * each} val_loss=0.5" for step in (1, 2)))
    assert job(metric="val_loss").write(text).report[3]["length"] == 8 * each


def keras_epoch(number, loss):
    bar = f"4/4 ━━━━━━━━ 1s 2ms/step - loss: {loss}"
    return f"Epoch {number}/2", bar, f"{bar} - val_accuracy: 0.5"


def twice_an_epoch(number):
    return f"Epoch {number}", "Primera parte", f"miou = 0.{number}5", "Segunda parte", f"miou = 0.{number}1"


@pytest.mark.parametrize(
    ("printed", "curves"),
    [
        (
            ["    [20]\tvalid's auc: 0.75", "    [40]\tvalid's auc: 0.85"],
            {"valid_auc": [[20, 0.75], [40, 0.85]]},
        ),
        (
            ["step 100 loss 0.5", "val_acc=0.25", "Epoch 1 done", "step 200 loss 0.25", "val_acc=0.75"],
            {"loss": [[100, 0.5], [200, 0.25]], "val_acc": [[100, 0.25], [200, 0.75]]},
        ),
        (["Step 10/93.75, loss: 0.5"], {"loss": [[10, 0.5]]}),
        (["iter 70 loss: 9.5 Traceback (most recent call last):"], {"loss": [[70, 9.5]]}),
        (["loss: 100%[****->] [epoch 1] loss: 0.859"], {"loss": [[1, 0.859]]}),
        (["epoch 1 mAP: 24.6%| rank-1: 3.5%"], {"mAP": [[1, 24.6]], "rank-1": [[1, 3.5]]}),
        (["epoch 1 NMSE 1.333 rho 0.058 took 1.2"], {"NMSE": [[1, 1.333]], "rho": [[1, 0.058]]}),
        (["step 1 loss: 0.5 D(x): 0.625"], {"loss": [[1, 0.5]], "d_x": [[1, 0.625]]}),
        (["| reward | 0.5 |", "| step | 32 |"], {"reward": [[32, 0.5]]}),
        (
            ["Local epoch: 2", "Round 0, loss 1.5", "accuracy: 0.25", "Round 1, loss 1.25", "accuracy: 0.25"],
            {"loss": [[0, 1.5], [1, 1.25]], "accuracy": [[0, 0.25], [1, 0.25]]},
        ),
        (
            ["Striker. Step: 900. reward: 0.5", "Goalie. Step: 10. reward: 0.75"],
            {"reward": [[900, 0.5]], "goalie_reward": [[910, 0.75]]},
        ),
        (
            [*twice_an_epoch(1), *twice_an_epoch(2)],
            {"primera_miou": [[1, 0.15], [2, 0.25]], "segunda_miou": [[1, 0.11], [2, 0.21]]},
        ),
        (
            [*keras_epoch(1, 0.75), *keras_epoch(2, 0.25)],
            {"loss": [[4, 0.75], [8, 0.25]], "val_accuracy": [[4, 0.5], [8, 0.5]]},
        ),
    ],
)
def test_no_point_is_lost_or_misplaced(job, printed, curves):
    assert job().write(lines(*printed)).finish().curves == curves


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (["Epoch: 1 Train Loss: 1.25 Vali Loss: 1.5"], {"train_loss": [1.25], "vali_loss": [1.5]}),
        (["Epoch 1", "Validation F1 Score: 0.875"], {"validation_f1_score": [0.875]}),
        (
            ["0%| | 0/9 [00:00<?, ?it/s]Epoch: 1 [0/60] Loss: 3.5", "Epoch: 1 [9/60] Loss: 2.5"],
            {"loss": [3.5, 2.5]},
        ),
        (
            ["step,loss,val_loss,lr", "1,0.75,,0.1", "2,0.5,0.625,"],
            {"loss": [0.75, 0.5], "val_loss": [0.625], "lr": [0.1]},
        ),
        (
            ["| epoch | loss | acc |", "| 1 | | 0.25 |", "| 2 | 0.5 | 0.75 |"],
            {"loss": [0.5], "acc": [0.25, 0.75]},
        ),
        (["epoch  valid_acc  cp", "1  0.75  +", "2  0.625"], {"valid_acc": [0.75, 0.625]}),
    ],
)
def test_names_and_rows_are_read_whole(job, printed, expected):
    assert values(job().write(lines(*printed))) == expected


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (["Epoch 1 loss: 0.5", "mAP(0.50, integral) = 85.25%"], {"loss": [0.5], "mAP@0.50": [85.25]}),
        (["Epoch 1:train_loss: 0.5"], {"train_loss": [0.5]}),
        (["Epoch 1 Speed: 9.5 samples/sec    perplexity=40.5"], {"perplexity": [40.5]}),
        (["Epoch 1, Losses {'ner': 68.125}"], {"ner": [68.125]}),
        (
            ["Epoch 1", "best overlap 0.8125, its loss 0.625"],
            {"best_overlap": [0.8125], "best_loss": [0.625]},
        ),
        (["epoch 3 acc: 0.625", "Best epoch: 2, acc: 0.75"], {"acc": [0.625], "best_acc": [0.75]}),
        (["epoch 3 dsc 0.625", "largest dsc now: 0.75"], {"dsc": [0.625], "largest_dsc": [0.75]}),
        (["Best Accuracy After training: 89.5"], {"best_accuracy": [89.5]}),
        (["Epoch 7 | Batch Status: 640/50000 (1%) | Loss: 1.625"], {"loss": [1.625]}),
        (["[Iter-64 Loss-0.567]:", "[Iter-128 Loss-0.562]:"], {"loss": [0.567, 0.562]}),
        (["ndcg@3(0.0): 0.5875"], {"ndcg@3@0.0": [0.5875]}),
        (
            ["Accuracy: 0.9 on train set", "Accuracy: 0.8 on test set"],
            {"train_accuracy": [0.9], "test_accuracy": [0.8]},
        ),
        (["epoch 1 f1=[0.75     nan]"], {"f1[0]": [0.75], "f1[1]": [pytest.approx(math.nan, nan_ok=True)]}),
        (["epoch 1 loss 0.5", "Predicted: 0.1234, Actual: 0.4321"], {"loss": [0.5]}),
        (
            ['{"total_timesteps": 64, "ep_rew_mean": 321, "iterations": 1, "fps": 240}'],
            {"ep_rew_mean": [321]},
        ),
        (["Evaluation over 5 episode(s): -88.5"], {"eval_reward": [-88.5]}),
        (
            ["loss: 0.75", "Saved model_1", "loss: 0.5", "Saved model_2", "loss: 0.25"],
            {"loss": [0.75, 0.5, 0.25]},
        ),
    ],
)
def test_what_stands_beside_a_name_does_not_change_it(job, printed, expected):
    assert values(job().write(lines(*printed))) == expected


def test_a_bar_keeps_a_name_whose_fuller_form_another_statement_has(job):
    def epoch(n):
        drawn = f"Epoch {n} Training: 100%|##| 4/4 [00:07<00:00,  5.52it/s, dice=0.{n}5]"
        return lines(drawn, f"Train Dice: 0.{n}1", f"Val Dice: 0.{n}2")

    expected = {"dice": [0.15, 0.25], "train_dice": [0.11, 0.21], "val_dice": [0.12, 0.22]}
    assert values(job().write(epoch(1) + epoch(2))) == expected


def test_a_rank_that_prints_before_rank_0_does_not_speak_for_the_job(job):
    text = lines(
        *(f"[rank {rank}] epoch {epoch} loss=0.{rank}{epoch}" for epoch in (1, 2) for rank in (1, 0))
    )
    assert job().write(text).finish().curves == {
        "loss": [[1, 0.01], [2, 0.02]],
        "rank1/loss": [[1, 0.11], [2, 0.12]],
    }


def test_a_setting_named_rank_is_none_even_if_rank_0_speaks_later(job):
    assert job().write(lines("rank=8 epoch 1 val_acc=0.5", "[rank 0] saved")).finish().curves["val_acc"] == [
        [1, 0.5]
    ]


@pytest.mark.parametrize(
    "ending",
    [
        ["[Epoch 2] val_acc 0.125"],
        ["Final evaluation on the test set", "[Epoch 2] val_acc 0.125"],
    ],
)
def test_a_last_look_at_an_earlier_checkpoint_erases_nothing(job, ending):
    text = lines(*(f"[Epoch {epoch}] val_acc 0.{epoch}5" for epoch in (1, 2, 3)), *ending)
    assert values(job().write(text)) == {"val_acc": [0.15, 0.25, 0.35], "val_acc_afterwards": [0.125]}


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Evaluating", {"eval_acc": [0.15, 0.25], "eval_acc_afterwards": [0.35]}),
        ("Testing", {"eval_acc": [0.15, 0.25, 0.35]}),
    ],
)
def test_the_test_set_may_be_reported_in_the_words_of_validation(job, heading, expected):
    headings = heading, heading, "Running the final evaluation on the test set"
    text = "".join(
        lines(f"step {min(n * 10, 25)} loss 1.{n}", each, f"eval_acc 0.{n}5")
        for n, each in enumerate(headings, 1)
    )
    assert values(job().write(text)) == {"loss": [1.1, 1.2, 1.3], **expected}


def test_the_epoch_that_a_job_resumes_from_holds_none_of_its_values(job):
    run = job().write(lines("Resumed from epoch 4", "loss 0.5", "loss 0.25")).finish()
    assert run.curves == {"loss": [[1, 0.5], [2, 0.25]]}


def test_a_rank_may_be_told_by_its_device(job):
    run = job().write(lines("[cuda:0] epoch 1 loss 0.5", "[cuda:1] epoch 1 loss 0.25"))
    assert values(run) == {"loss": [0.5], "rank1/loss": [0.25]}


@pytest.mark.parametrize("tested", [(1, 2, 3, 4, 5, 6), (3, 6), (4,)])
def test_a_heading_about_testing_takes_no_validation_from_a_job_that_goes_on(job, tested):
    text = lines("val_acc 0.05")
    for epoch in range(1, 7):
        text += lines(
            f"Epoch {epoch} loss 1.{epoch}", "Testing..." * (epoch in tested), f"val_acc 0.{epoch}5"
        )
    assert values(job().write(text))["val_acc"] == [0.05, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65]


def test_an_evaluations_batches_may_end_as_the_last_epochs_did(job):
    text = "".join(lines(f"epoch {n} loss 1.{n}", "Test: [4/4] Acc: 1.5 (85.5)") for n in (1, 2, 3))
    assert job().write(text).finish().curves["test_acc"] == [[1, 85.5], [2, 85.5], [3, 85.5]]


@pytest.mark.parametrize(
    "closing", ["  eval_loss = 0.25", "{'eval_loss': 0.25, 'eval_runtime': 1.5, 'epoch': 2.0}"]
)
def test_transformers_closing_evaluation_has_one_name_whatever_its_value(job, closing):
    rows = (f"{{'eval_loss': {0.5 / n}, 'eval_runtime': 1.5, 'epoch': {n}.0}}" for n in (1, 2))
    text = lines(*rows, "{'train_runtime': 3.5, 'train_loss': 0.75, 'epoch': 2.0}", closing)
    expected = {"eval_loss": [0.5, 0.25], "train_loss": [0.75], "eval_loss_afterwards": [0.25]}
    assert values(job().write(text)) == expected


def test_a_validation_that_is_due_counts_under_any_heading(job):
    text = lines(
        "epoch 1",
        "val_acc 0.25",
        "epoch 2",
        "val_acc 0.5",
        "epoch 3",
        "Evaluating the test set",
        "val_acc 0.75",
    )
    assert values(job().write(text)) == {"val_acc": [0.25, 0.5, 0.75]}


def test_a_scripts_own_summary_after_transformers_keeps_its_words(job):
    rows = (f"{{'eval_loss': {0.5 / n}, 'eval_runtime': 1.5, 'epoch': {n}.0}}" for n in (1, 2))
    text = lines(*rows, "{'train_runtime': 3.5, 'train_loss': 0.75, 'epoch': 2.0}", "Mean eval_loss: 0.375")
    assert values(job().write(text))["mean_eval_loss"] == [0.375]


def test_an_evaluations_running_mean_is_provisional_until_training_goes_on(job):
    run = job().write(lines("epoch 1 loss 1.5", "Test: [2/4] Acc: 1.5 (85.5)"))
    assert run.report[3]["provisional"] == ["test_acc"]
    assert "provisional" not in run.write(lines("epoch 2 loss 1.25")).report[3]
