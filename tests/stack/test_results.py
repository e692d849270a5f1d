"""What the real libraries log is ranked as their users mean it."""

import importlib
import inspect

import pytest

from gputui.metrics.directions import higher_is_better
from tests.stack.conftest import ended, provide
from tests.stack.test_metric_files import FIT, curves


def test_no_metric_of_scikit_learn_or_torchmetrics_is_given_the_wrong_direction():
    from sklearn.metrics import get_scorer_names

    truth = dict.fromkeys(get_scorer_names(), True)
    for part in ("classification", "regression", "retrieval", "text", "image", "audio", "segmentation"):
        for name, kind in vars(importlib.import_module(f"torchmetrics.{part}")).items():
            if inspect.isclass(kind) and getattr(kind, "higher_is_better", None) is not None:
                truth[name] = kind.higher_is_better
    del truth["SpectralDistortionIndex"]  # torchmetrics says that more of this distortion is better
    answers = {name: higher_is_better(name) for name in truth}
    assert [name for name, answer in answers.items() if answer not in (None, truth[name])] == []
    assert sum(answer is not None for answer in answers.values()) > 0.75 * len(answers)


TRAINER = """
import sys, torch, transformers
class Data(torch.utils.data.Dataset):
    def __init__(self, label): self.label = label
    def __len__(self): return 32
    def __getitem__(self, index): return {"input_ids": torch.tensor([index % 7, 3]), "labels": self.label}
config = transformers.BertConfig(
    vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
arguments = transformers.TrainingArguments(
    "out", num_train_epochs=3, learning_rate=0.01, eval_strategy="steps", eval_steps=int(sys.argv[2]),
    logging_steps=2, save_strategy="no", report_to=sys.argv[1], use_cpu=True)
model = transformers.BertForSequenceClassification(config)
trainer = transformers.Trainer(model, arguments, train_dataset=Data(0), eval_dataset=Data(0))
untrained = [trainer.evaluate()] if sys.argv[3:] else []
print(*untrained)
trainer.train()
validation = [row["eval_loss"] for row in untrained + trainer.state.log_history if "eval_loss" in row]
open("truth", "w").write(repr([validation, trainer.evaluate(Data(1))["eval_loss"]]))
"""


@pytest.mark.parametrize(
    ("report_to", "name"), [("none", "eval_loss"), ("tensorboard", "eval/loss"), ("wandb", "eval/loss")]
)
@pytest.mark.parametrize("how", [[4], [5], [4, "baseline"]], ids=str)
def test_transformers_is_ranked_by_validation_and_not_by_a_later_test(lab, report_to, name, how):
    provide(lab, "transformers")
    lab.add("python", lab.write("t.py", TRAINER), report_to, *how)
    ended(lab)
    validation, test = eval(lab.read("truth"))
    found = curves(lab, 1)
    assert [value for _, value in found[name]] == pytest.approx(validation, rel=2e-3)
    if report_to != "none":  # it prints nothing after training
        assert [value for _, value in found[f"{name}_afterwards"]] == pytest.approx([test], rel=2e-3)
    assert lab.json("results", 1)[0]["score"] == pytest.approx(validation[-1], rel=2e-3)


@pytest.mark.parametrize(("report_to", "name"), [("none", "eval_loss"), ("tensorboard", "eval/loss")])
def test_transformers_is_not_ranked_by_its_untrained_model(lab, report_to, name):
    provide(lab, "transformers")
    script = TRAINER.replace('eval_strategy="steps"', 'eval_strategy="no"') + "print(trainer.evaluate())"
    lab.add(
        "python",
        lab.write("t.py", script.replace("trainer.evaluate(Data(1))", "untrained[0]")),
        report_to,
        4,
        1,
    )
    ended(lab)
    [(_, untrained), (step, trained)] = curves(lab, 1)[name]
    assert (step, lab.json("results", 1)[0]["score"]) == (12, trained)
    assert trained < untrained


WANDB = """
import os, wandb
rank = int(os.environ.get("RANK", 0))
with wandb.init(group="ranks") as run:
    for epoch in (1, 2, 3):
        run.log({"loss": 1 / epoch})
        run.log({"acc": epoch / 4 - rank / 8})
"""


def test_wandb_is_ranked_by_rank_0(lab):
    lab.add(f"torchrun --nproc-per-node 2 {lab.write('t.py', WANDB)}")
    metrics = ended(lab)[0]["metrics"]
    assert (metrics["acc"], metrics["rank1/acc"]) == (0.75, 0.625)


WRITERS = """
import time
from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.tensorboard import SummaryWriter
logger = TensorBoardLogger("runs", default_hp_metric=False)
logger.log_hyperparams({"lr": 0.1}, {"val_loss": 0, "val_acc": 0})
time.sleep(0.3)
for step in (1, 2):
    logger.log_metrics({"val_loss": 1 / step, "val_acc": step / 4}, step)
logger.finalize("success")
for fold in (1, 2):
    with SummaryWriter("folds") as writer:
        for step in (1, 2):
            writer.add_scalar("f1", fold + step / 4, step)
with SummaryWriter("folds") as writer:
    writer.add_scalars("test_acc", {"top1": 0.75, "top5": 0.875})
    for value in range(4):
        writer.add_scalar("stepless", value + 1)
    writer.add_hparams({"lr": 0.1}, {"f1": 3}, run_name=".")
"""


def test_no_writer_of_tensorboards_erases_or_invents_a_point(lab):
    lab.add("python", lab.write("t.py", WRITERS))
    ended(lab)
    found = curves(lab, 1)
    assert (found["val_loss"], found["val_acc"]) == ([(1, 1), (2, 0.5)], [(1, 0.25), (2, 0.5)])
    assert [value for _, value in found["f1"]] == [1.25, 1.5, 2.25, 2.5, 3]
    assert found["stepless"] == [(1, 1), (2, 2), (3, 3), (4, 4)]
    assert sorted(points[0][1] for name, points in found.items() if "test_acc" in name) == [0.75, 0.875]


SCALARS = """
import time
from torch.utils.tensorboard import SummaryWriter
with SummaryWriter("runs") as writer:
    for epoch, accuracy in enumerate((0.875, 0.75, 0.625)):
        print(f"epoch {epoch}: accuracy {accuracy}")
        writer.add_scalars("accuracy", {"top1": accuracy, "f1": 0.5}, epoch)
        for each in writer.all_writers.values():
            each.flush()
        time.sleep(1)
"""


def test_add_scalars_takes_no_point_from_a_printed_metric_of_its_tag(lab):
    lab.add("python", lab.write("t.py", SCALARS))
    ended(lab)
    assert curves(lab, 1)["accuracy"] == [(0, 0.875), (1, 0.75), (2, 0.625)]


RANKS = """
import os, time, torch
from torch.utils.tensorboard import SummaryWriter
def work(rank):
    with SummaryWriter("runs") as writer:
        for step in range(1, 6):
            writer.add_scalar("loss", 1 + rank, step)
            time.sleep(0.4)
if __name__ == "__main__":
    work(int(os.environ["RANK"])) if "RANK" in os.environ else torch.multiprocessing.spawn(work, nprocs=2)
"""


@pytest.mark.parametrize("launcher", ["torchrun --nproc-per-node 2", "python"])
def test_rank_0_speaks_for_the_job(lab, launcher):
    lab.add(f"{launcher} {lab.write('t.py', RANKS)}")
    assert ended(lab)[0]["metrics"] == {"loss": 1, "rank1/loss": 2}
    assert curves(lab, 1)["loss"] == [(step, 1) for step in range(1, 6)]


DECLARES = """
import sys, wandb
with wandb.init() as run:
    if sys.argv[2] == "declares":
        run.define_metric("val_acc", summary="max")
    for value in {"a": (0.5, 0.875, 0.25), "b": (0.5, 0.625, 0.75)}[sys.argv[1]]:
        run.log({"val_acc": value})
    if sys.argv[2] == "sets":
        run.summary["val_acc"] = {"a": 0.875, "b": 0.75}[sys.argv[1]]
"""


@pytest.mark.parametrize(
    ("how", "metric"), [("declares", "val_acc"), ("sets", "val_acc"), ("no", "val_acc.max")]
)
def test_a_summary_that_is_declared_to_wandb_is_the_score(lab, how, metric):
    lab.run(
        "add", "--metric", metric, "--matrix", "x=b,a", f"python {lab.write('t.py', DECLARES)} {{x}} {how}"
    )
    ended(lab)
    assert [(job["id"], job["score"]) for job in lab.json("results")] == [(2, 0.875), (1, 0.75)]
    assert lab.json("results", "--pick", "last")[0]["id"] == 1


def test_a_summary_that_is_set_is_marked_and_leaves_a_declared_one_in_force(lab):
    for how in ("declares", "sets"):
        lab.add("python", lab.write("t.py", DECLARES), "a", how)
    ended(lab)
    rows = [(job["score"], job["score_last"], job["score_caveat"]) for job in lab.json("results", 1, 2)]
    assert rows == [(0.875, 0.25, None), (0.875, 0.25, "the script's summary")]
    assert "LAST" in lab.run("results", 2).stdout


def test_hydras_multirun_has_no_single_score(lab):
    lab.add("python with_hydra.py -m lr=0.3,0.1")
    [job] = ended(lab)
    assert "--matrix lr=0.3,0.1 COMMAND lr={lr}" in job["warning"]
    [row] = lab.json("results", "--metric", "val_loss", 1)
    assert (row["score"], row["score_caveat"]) == (None, "several runs")


def test_a_second_fit_goes_on_and_a_new_model_is_another_run(lab):
    fits = """
torch.manual_seed(0)
first, second, trainer = Model(), Model(), lambda: lightning.Trainer(max_epochs=3, **more)
for model in (first, first, second):
    trainer().fit(model, data(1), data(0))
trainer().validate(second, data(2))
"""
    script = lab.write(
        "fit.py", FIT.rpartition("lightning.Trainer(")[0].replace("lr=0.03", "lr=0.003") + fits
    )
    jobs = [lab.add("python", script, logger) for logger in ("tensorboard", "wandb")]
    ended(lab)
    jobs.append(lab.add("python", script, "no-tensorboard"))  # a table counts only if it has the folder alone
    ended(lab)
    for job in jobs:
        points = lab.json("metrics", "--metric", "val_loss", job)
        assert [point["run"] for point in points] == [1] * 6 + [2] * 3
        assert lab.json("results", job)[0]["score_caveat"] == "several runs"
        assert lab.json("results", "--pick", "last", job)[0]["score"] == points[-1]["value"]


SHORT_RUNS = """
import wandb
for run in range(4):
    with wandb.init():
        for loss in (4, 2, 1):
            wandb.log({"loss": loss + run / 8})
"""


def test_wandb_runs_that_end_between_two_looks_are_read_in_their_order(lab):
    lab.add("python", lab.write("t.py", SHORT_RUNS))
    ended(lab)
    points = [(point["run"], point["value"]) for point in lab.json("metrics", 1)]
    assert points == [(run + 1, loss + run / 8) for run in range(4) for loss in (4, 2, 1)]


@pytest.mark.parametrize("logger", ["tensorboard", "no-tensorboard", "wandb"])
@pytest.mark.parametrize("trainer", ["trainer", "lightning.Trainer(**more)"])
def test_lightning_is_not_ranked_by_a_validation_after_its_fit(lab, logger, trainer):
    fit = f"""
model, trainer = Model(), lightning.Trainer(max_epochs=3, **more)
trainer.fit(model, data(1), data(0))
last = trainer.callback_metrics["val_loss"].item()
open("truth", "w").write(repr([last, *({trainer}.validate(model, data(n)) for n in (2, 3))]))
"""
    lab.add("python", lab.write("fit.py", FIT.rpartition("lightning.Trainer(")[0] + fit), logger)
    ended(lab)
    last, *later = eval(lab.read("truth"))
    assert lab.json("results", 1)[0]["score"] == pytest.approx(last)
    afterwards = [value for _, value in curves(lab, 1)["val_loss_afterwards"]]
    assert afterwards == pytest.approx([each["val_loss"] for [each] in later])


@pytest.mark.parametrize(("report_to", "name"), [("none", "eval_loss"), ("tensorboard", "eval/loss")])
def test_transformers_that_is_retried_after_training_keeps_its_validation(lab, report_to, name):
    provide(lab, "transformers")
    resumes = 'trainer.train(resume_from_checkpoint=os.path.exists("truth") or None)'
    script = TRAINER.replace('save_strategy="no"', "save_steps=4").replace("trainer.train()", resumes)
    ending = 'print(trainer.evaluate(Data(1)))\nsys.exit(os.environ["GPUTUI_ATTEMPT"] == "1")'
    lab.add("--retries", 1, "python", lab.write("t.py", f"import os{script}{ending}"), report_to, 4)
    ended(lab)
    validation, _ = eval(lab.read("truth"))
    assert [value for _, value in curves(lab, 1)[name]] == pytest.approx(validation, rel=2e-3)
    assert lab.json("results", "--metric", name, 1)[0]["score"] == pytest.approx(validation[-1], rel=2e-3)


def test_a_wandb_retry_that_states_no_steps_carries_its_curve_on(lab):
    script = """
import os, sys, wandb
is_first = os.environ["GPUTUI_ATTEMPT"] == "1"
with wandb.init():
    for value in (0.25, 0.5, 1) if is_first else (0.875, 0.75):
        wandb.log({"val_acc": value})
sys.exit(is_first)
"""
    lab.add("--retries", 1, "python", lab.write("t.py", script))
    ended(lab)
    assert curves(lab, 1)["val_acc"] == list(enumerate((0.25, 0.5, 1, 0.875, 0.75)))


def test_a_summary_in_the_wandb_run_of_each_fold_is_averaged(lab):
    script = """
import wandb
for fold, best in enumerate((1, 0.75, 0.5)):
    print(f"Fold {fold + 1}/3")
    with wandb.init() as run:
        for value in (0.125, best, 0.25):
            run.log({"val_acc": value})
        run.summary["val_acc"] = run.summary["best_acc"] = best
"""
    lab.add("python", lab.write("t.py", script))
    ended(lab)
    for metric in ("val_acc", "best_acc"):
        assert lab.json("results", "--metric", metric, 1)[0]["score"] == 0.75


def test_tensorboardx_has_a_curve_for_each_of_add_scalars_and_one_for_all_folds(lab):
    provide(lab, "tensorboardX")
    script = """
import os
from tensorboardX import SummaryWriter
folder = os.environ["GPUTUI_JOB_DIR"]
for fold in range(3):
    print(f"Fold {fold + 1}/3")
    writer = SummaryWriter(f"{folder}/fold{fold}")
    for epoch in range(2):
        writer.add_scalar("val_acc", (fold + epoch) / 4, epoch)
writer.add_scalars("test_acc", {"top1": 0.5, "top5": 0.75}, 3)
"""
    lab.add("python", lab.write("t.py", script))
    ended(lab)
    assert lab.job(1)["metrics"] == {"val_acc": 0.75, "top1/test_acc": 0.5, "top5/test_acc": 0.75}
    assert lab.json("results", "--metric", "val_acc", 1)[0]["score"] == 0.5


def test_wandb_may_name_the_folds_or_give_a_summary_of_what_is_printed(lab):
    script = """
import wandb
with wandb.init() as run:
    for fold in range(3):
        for value in (0.125, fold / 4):
            run.log({"fold": fold, "val_acc": value})
    print("epoch 1 f1=0.875\\nepoch 2 f1=0.625")
    run.summary["f1"] = 0.875
"""
    lab.add("python", lab.write("t.py", script))
    ended(lab)
    assert [lab.json("results", "--metric", name, 1)[0]["score"] for name in ("val_acc", "f1")] == [
        0.25,
        0.875,
    ]
