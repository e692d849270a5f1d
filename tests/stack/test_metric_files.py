"""What each library writes, read by gputui and by the library's own reader."""

import csv
import json
import sys

import pytest

from tests.lab import eventually
from tests.stack.conftest import ended, provide

WAIT = "import os, time\ndef until(name):\n    while not os.path.exists(name): time.sleep(0.05)\n"
FIT = f"""{WAIT}
import sys, lightning, moons, torch
if "no-tensorboard" in sys.argv:
    from lightning.pytorch.trainer.connectors.logger_connector import logger_connector as choice
    choice._TENSORBOARD_AVAILABLE = choice._TENSORBOARDX_AVAILABLE = False
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = moons.network(16)
    def training_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss
    def validation_step(self, batch):
        self.log("val_loss", torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1]))
    def on_train_epoch_start(self):
        if self.current_epoch == 3:
            until("go")
    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.03)
data = lambda seed: torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*moons.data(1024, seed)), 16)
more = {{"logger": lightning.pytorch.loggers.WandbLogger()}} if "wandb" in sys.argv else {{}}
lightning.Trainer(max_epochs=5, **more).fit(Model(), data(1), data(0))
"""


def curves(lab, job):
    found = {}
    for point in lab.json("metrics", job):
        found.setdefault(point["name"], []).append((point["step"], point["value"]))
    return found


def as_tensorboard_reads(path, prefix=""):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    events = EventAccumulator(str(path), tensor_size_guidance={"scalars": 0}).Reload()
    return {
        prefix + tag: [(event.step, make_ndarray(event.tensor_proto).item()) for event in events.Tensors(tag)]
        for tag in events.PluginTagToContent("scalars")
        if tag not in ("epoch", "train/epoch", "hp_metric")
    }


def as_wandb_reads(lab, folder):
    reader = lab.start("leet", "inspect", "--json", folder, program=["wandb"])
    records = map(json.loads, reader.communicate()[0].splitlines())
    return [record["history"]["item"] for record in records if record["type"] == "history"]


def test_pytorch_trials_in_one_folder(lab):
    words = ("--gpus", 0, "--matrix", "lr=0.001,0.03", "--matrix", "seed=0,1", "--metric", "val/loss")
    lab.run("add", *words, "echo $$; exec python with_tensorboard.py {lr} {seed}")
    for job in ended(lab):
        [own] = lab.work.glob(f"runs/*/events.*.{lab.log(job['id']).split()[0]}.*")
        assert curves(lab, job["id"]) == as_tensorboard_reads(own)
        assert job["warning"] is None
    assert [(group["params"], group["n"]) for group in lab.json("results", "--over", "seed")] == [
        ({"lr": "0.03"}, 2),
        ({"lr": "0.001"}, 2),
    ]


@pytest.mark.parametrize("logger", ["tensorboard", "no-tensorboard", "wandb"])
def test_lightning_shows_its_metrics_live(lab, logger):
    job = lab.add("python", lab.write("fit.py", FIT), logger)
    eventually(
        lambda: lab.job(job)["metrics"].keys() == {"train_loss", "val_loss"}, lambda: lab.log(job), 180
    )
    lab.open("go")
    ended(lab)
    folder, step = lab.work / "lightning_logs/version_0", "step"
    if logger == "tensorboard":
        expected = as_tensorboard_reads(folder)
    else:
        if logger == "wandb":
            rows, step = as_wandb_reads(lab, lab.work / "wandb/latest-run"), "trainer/global_step"
        else:
            rows = list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))
        expected = {
            name: [(int(row[step]), float(row[name])) for row in rows if row.get(name)]
            for name in ("train_loss", "val_loss")
        }
    assert curves(lab, job) == expected and [step for step, _ in expected["val_loss"]] == [
        63,
        127,
        191,
        255,
        319,
    ]


def test_a_run_started_by_hand_in_the_same_folder_is_not_taken_for_the_jobs(lab):
    job = lab.add(lab.until("done"))
    lab.open("go")
    by_hand = lab.start(lab.write("fit.py", FIT), "no-tensorboard", program=[sys.executable])
    assert by_hand.communicate() and by_hand.returncode == 0
    lab.open("done")
    assert lab.reaches(job)["metrics"] == {}


def test_nor_is_one_that_takes_no_processor_time(lab):
    job = lab.add(f"echo loss=0.5; {lab.until('done')}")
    source = """import time, torch
for row in ["step,loss", *(f"{step},0.25" for step in range(15))]:
    time.sleep(0.3)
    print(row, file=open("metrics.csv", "a"), flush=True)
"""
    by_hand = lab.start("-c", source, program=[sys.executable])
    assert by_hand.communicate() and by_hand.returncode == 0
    lab.open("done")
    assert lab.reaches(job)["metrics"] == {"loss": 0.5}


def test_transformers(lab):
    provide(lab, "transformers")
    lab.write("fit.py", lab.read("with_transformers.py").replace('"none"', '"tensorboard"'))
    job = lab.add("python", "fit.py")
    ended(lab)
    [events] = lab.work.glob("runs/1/runs/*/events.*")
    ours, expected = curves(lab, job), as_tensorboard_reads(events)
    assert {"train/loss", "eval/loss"} <= expected.keys() and {
        name: ours[name] for name in expected
    } == expected
    assert [step for step, _ in ours["eval_loss"]] == [3, 6]  # from its log


def test_keras(lab):
    provide(lab, "keras")
    source = """
import keras, numpy
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("adam", "mse")
x = numpy.random.rand(64, 2)
model.fit(x, x[:, 0], epochs=3, validation_split=0.25, verbose=0, callbacks=[keras.callbacks.TensorBoard()])
"""
    job = lab.add("python", lab.write("fit.py", source))
    ended(lab)
    train, validation = (as_tensorboard_reads(lab.work / "logs" / name) for name in ("train", "validation"))
    losses = {
        "train/epoch_loss": train.pop("epoch_loss"),
        "validation/epoch_loss": validation.pop("epoch_loss"),
    }
    assert curves(lab, job) == losses | train | validation


@pytest.mark.parametrize("module", ["tensorboardX", "torch.utils.tensorboard"])
def test_writers_with_groups_pictures_and_hyperparameters(lab, module):
    source = f"""{WAIT}
import numpy, sys
from {module} import SummaryWriter
me = int(sys.argv[1])
writer = SummaryWriter(f"runs/{{me}}")
for step in range(1, 4):
    writer.add_scalar("acc", me + step / 4, step)
    writer.add_scalars("loss", {{"train": step, "val": -step}}, step)
    writer.add_image("picture", numpy.random.rand(3, 64, 64), step)
    writer.add_histogram("weights", numpy.random.rand(9), step)
    writer.add_text("note", "1.5", step)
writer.flush()
until("go")
writer.add_hparams({{"lr": 0.1}}, {{"acc": 9}})
writer.close()
"""
    lab.run("add", "--matrix", "n=1,2", "python", lab.write("write.py", source), "{n}")
    eventually(lambda: all(len(job["metrics"]) == 3 for job in lab.jobs()), lambda: lab.jobs(), 180)
    lab.open("go")
    for job in ended(lab):
        ours = curves(lab, job["id"])
        assert ours["acc"] == [(step, job["id"] + step / 4) for step in (1, 2, 3)]
        assert (ours["train/loss"], ours["val/loss"]) == (
            [(1, 1), (2, 2), (3, 3)],
            [(1, -1), (2, -2), (3, -3)],
        )
        assert ours.keys() <= {"acc", "train/loss", "val/loss", "hparams/acc"}


def test_wandb_runs_side_by_side(lab):
    source = """
import sys, wandb
me = int(sys.argv[1])
with wandb.init(name=str(me), id=f"run{me}") as run:
    for step in range(0, 3000, 3):
        run.log({"loss": me + 1 / (step + 1), "val": {"acc": step}, "h": wandb.Histogram([1, 2])}, step=step)
    run.summary["best"] = me
"""
    lab.run(
        "add", "--env", "WANDB_SILENT=true", "--matrix", "n=1..3", "python", lab.write("w.py", source), "{n}"
    )
    for job in ended(lab):
        [folder] = lab.work.glob(f"wandb/*-run{job['id']}")
        rows = as_wandb_reads(lab, folder)
        expected = {name: [(row["_step"], row[name]) for row in rows] for name in ("loss", "val.acc")}
        assert len(rows) == 1000 and curves(lab, job["id"]) == {**expected, "best": [(1, job["id"])]}
        assert job["warning"] is None
