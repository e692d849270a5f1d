import csv
import json
import signal

import pytest
import yaml

from gputui.system.processes import send_signals
from tests.lab import eventually
from tests.stack.conftest import ended, last_scalar, provide


def check_lightning(lab, job):
    with open(lab.work / f"runs/lightning_logs/{job['id']}/metrics.csv") as file:
        *_, last = (float(row["val_loss"]) for row in csv.DictReader(file) if row["val_loss"])
    assert job["metrics"] == {"val_loss": pytest.approx(last, rel=0.01)}  # its bar shows three digits
    assert job["progress"] == 1


def check_transformers(lab, job):
    history = json.loads(lab.read(f"runs/{job['id']}/trainer_state.json"))["log_history"]
    last = {name: value for entry in history for name, value in entry.items()}
    assert job["metrics"].keys() >= {"loss", "eval_loss", "train_loss"}
    assert job["metrics"] == pytest.approx({name: last[name] for name in job["metrics"]}, rel=0.002)
    assert job["progress"] == 1


def test_real_trainers_run_from_a_snapshot_and_their_outputs_are_no_new_code(lab):
    provide(lab, "transformers")
    lab.commit()
    scripts = (
        "with_tensorboard.py 0.03 0",
        "with_lightning.py",
        "with_hydra.py",
        "with_transformers.py",
        "with_wandb.py",
    )
    for script in scripts:
        lab.add("--hold", "python", *script.split())
    lab.write("moons.py", "raise SystemExit('edited')")
    lab.run("release", "--all")
    jobs = ended(lab)
    assert all(job["metrics"] for job in jobs)
    [events] = lab.work.glob("runs/**/events.out.*")
    assert jobs[0]["metrics"]["val/loss"] == last_scalar(events.parent, "val/loss")
    check_lightning(lab, jobs[1])
    check_transformers(lab, jobs[3])
    assert list(lab.work.glob("outputs/**/.hydra/config.yaml"))
    lab.git("checkout", "moons.py")
    assert lab.job(lab.add("--hold", "true"))["code"] == jobs[0]["code"]


def test_hydra_trials_get_a_folder_each_as_the_recipe_says(lab):
    words = ["--matrix", "lr=0.001,0.01,0.03", "python", "with_hydra.py", "lr={lr}"]
    assert lab.run("add", *words, "hydra.run.dir=outputs/${oc.env:GPUTUI_JOB_ID}").stderr == ""
    for job in ended(lab):
        folder = f"outputs/{job['id']}"
        assert yaml.safe_load(lab.read(f"{folder}/.hydra/config.yaml"))["lr"] == float(job["params"]["lr"])
        assert job["metrics"] == {"val_loss": float(lab.read(f"{folder}/with_hydra.log").rpartition("=")[2])}


LIGHTNING = """
import os, sys, torch, lightning
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch):
        open(f"rank {self.global_rank} of {self.trainer.world_size}", "w").close()
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.0)
devices, epochs = map(int, sys.argv[1:])
trainer = lightning.Trainer(accelerator="cpu", devices=devices, max_epochs=epochs, logger=False)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 1)))
"""


def test_lightning_did_not_succeed_when_it_exits_with_0_at_shutdown(lab):
    job = lab.add("python", lab.write("fit.py", LIGHTNING), 1, 10**6)
    eventually((lab.work / "rank 0 of 1").exists, patience=180)
    for process in lab.processes():
        send_signals(process, signal.SIGTERM)
    eventually(lambda: not lab.processes())
    lab.run("wait", status=1)
    assert (lab.job(job)["state"], lab.job(job)["exit_code"]) == ("lost", 0)


def test_lightning_uses_every_device_under_the_stand_in_for_srun(lab):
    lab.write("fit.py", LIGHTNING)
    lab.submit(
        "#!/bin/bash\n#SBATCH --gres=gpu:2 --ntasks-per-node=2\nsrun python fit.py 2 1\n", name="a.sbatch"
    )
    ended(lab)
    assert sorted(path.name for path in lab.work.glob("rank *")) == ["rank 0 of 2", "rank 1 of 2"]
