"""Real trainers that are told to stop can save, and real trials keep apart."""

import os

import pytest

from tests.lab import eventually
from tests.queue.helpers import refused
from tests.stack.conftest import ended

SLOW = 240  # seconds for the libraries to load
TRAINER = """
import os, signal, sys, time, torch, wandb
from torch import distributed

def train(rank=int(os.environ.get("RANK", 0))):
    together = "WORLD_SIZE" in os.environ
    if together:
        distributed.init_process_group("gloo", rank=rank)
    run = wandb.init() if rank == 0 else None
    told = torch.zeros(1)
    loader = torch.utils.data.DataLoader(torch.ones(100000, 1), num_workers=2)
    batches = iter(loader)
    signal.signal(signal.SIGTERM, lambda *_: told.fill_(1))
    while True:
        next(batches)
        open(f"training-{rank}", "w").close()
        time.sleep(0.05)
        stop = told.clone()
        if together:
            distributed.all_reduce(stop)
        if stop:
            break
    time.sleep(float(sys.argv[1]))
    for _ in range(20):
        next(batches)
    if run:
        run.log({"loss": 0.25})
        run.finish()
    if together:
        distributed.barrier()
    print("saving")
    torch.save(told, f"saved-{rank}")

if __name__ == "__main__" and "spawn" in sys.argv:
    os.environ.update(WORLD_SIZE="2", MASTER_ADDR="127.0.0.1")
    torch.multiprocessing.spawn(train, nprocs=2)
elif __name__ == "__main__":
    train()
"""
LIGHTNING = """
import sys, time, torch, lightning
from lightning.pytorch.callbacks import OnExceptionCheckpoint
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch):
        open(f"training-{self.global_rank}", "w").close()
        # Lightning's handler can hang unless the signal finds every rank at the same place in a step.
        while ranks > 1 and not self.trainer.received_sigterm:
            time.sleep(0.05)
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)
steps, ranks = map(int, sys.argv[1:3])
callbacks = [OnExceptionCheckpoint(".")] if ranks > 1 else []
trainer = lightning.Trainer(max_steps=steps, devices=ranks, callbacks=callbacks)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(9000, 1), num_workers=2))
"""


def training(lab, ranks):
    eventually(lambda: len(list(lab.work.glob("training-*"))) == ranks, lambda: lab.log(1), patience=SLOW)


@pytest.mark.parametrize(
    ("line", "ranks"),
    [
        ("python train.py 1 2>&1 | tee log", 1),
        ("python train.py 1 spawn", 2),
        ("torchrun --nproc-per-node 2 train.py 35", 2),  # longer than torchrun's own patience
    ],
)
def test_a_cancelled_trainer_saves_with_its_workers_and_wandb_alive(lab, line, ranks):
    lab.settings("simulate: 4x24G\nkill_grace: 120s")
    lab.write("train.py", TRAINER)
    lab.add("--gpus", ranks, line)
    training(lab, ranks)
    if ranks > 1:
        assert "--force" in refused(lab, "freeze", 1)
    lab.run("cancel", 1)
    [job] = ended(lab, "cancelled")
    assert len(list(lab.work.glob("saved-*"))) == ranks, lab.log(1)
    assert "saving" in lab.log(1)
    assert job["metrics"] == {"loss": 0.25}


def test_wandb_is_not_taken_for_a_handler_of_the_signal_of_choice(lab):
    lab.settings("simulate: 1x24G\nkill_grace: 60s")
    lab.add("--preemptible", "--preempt-signal", "USR1", "python", lab.write("train.py", TRAINER), 0)
    training(lab, 1)
    lab.reaches(lab.add("--priority", 1, "sleep 100"), "running")
    assert (lab.work / "saved-0").exists()


def test_lightning_s_ranks_save_together(lab):
    lab.settings("simulate: 2x24G\nkill_grace: 60s")
    lab.add("--gpus", 2, "python", lab.write("fit.py", LIGHTNING), 9000, 2)
    training(lab, 2)
    assert "--force" in refused(lab, "freeze", 1)
    lab.run("cancel", 1)
    ended(lab, "cancelled")
    assert (lab.work / "on_exception.ckpt").exists(), lab.log(1)


def test_lightning_trials_get_a_folder_each(lab):
    lab.run("add", "--matrix", "steps=1..3", "python", lab.write("fit.py", LIGHTNING), "{steps}", 1)
    ended(lab)
    found = sorted(lab.work.glob("lightning_logs/*/checkpoints/*"), key=os.path.basename)
    assert [path.name for path in found] == [f"epoch=0-step={steps}.ckpt" for steps in (1, 2, 3)]
    assert len({path.parent for path in found}) == 3


def test_hydra_trials_get_a_folder_each(lab):
    main = "import hydra\n@hydra.main(version_base=None)\ndef main(config): pass\nmain()\n"
    lab.run("add", "--matrix", "n=1..4", "python", lab.write("main.py", main), "+n={n}")
    ended(lab)
    found = [path.read_text() for path in lab.work.glob("outputs/*/*/.hydra/overrides.yaml")]
    assert sorted(found) == [f"- +n={n}\n" for n in (1, 2, 3, 4)]
