"""Making way and terminals, with the programs that researchers use them for."""

import sys
from pathlib import Path

import pytest

from tests.lab import GPUTUI, eventually
from tests.stack.conftest import ended
from tests.terminal import Terminal

RECIPES = Path(__file__).parents[2] / "docs/recipes.md"
MODEL = """
import functools, os, signal, sys, time, torch, lightning
from lightning.pytorch.callbacks import Callback, OnExceptionCheckpoint
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch):
        with open(f"steps-{self.global_rank}", "a") as file:
            print(os.environ["GPUTUI_ATTEMPT"], self.global_step, file=file)
        time.sleep(0.1 * (self.global_rank == 0 and os.environ["GPUTUI_ATTEMPT"] == "1"))
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)
Trainer = functools.partial(lightning.Trainer, max_steps=600, logger=False, devices=int(sys.argv[1]))
model, data = Model(), torch.utils.data.DataLoader(torch.ones(8, 1))
"""


@pytest.mark.parametrize(("ranks", "left_out"), [(1, "StopTogether(), "), (2, "")])
def test_lightning_makes_way_and_resumes_by_the_recipe(lab, ranks, left_out):
    recipe = RECIPES.read_text().split("## Resuming after making way")[1].split("```")[1]
    script = lab.write("fit.py", MODEL + recipe.removeprefix("python").replace(left_out, ""))
    lab.settings(f"simulate: {ranks}x24G\nkill_grace: 60s")
    job = lab.add("--preemptible", "--gpus", ranks, "python", script, ranks)
    eventually(lambda: lab.read("steps-0").count("\n") > 20, lambda: lab.log(job), patience=180)
    lab.add("--priority", 1, "true")
    ended(lab)
    for rank in range(ranks):
        steps = [tuple(map(int, line.split())) for line in lab.read(f"steps-{rank}").splitlines()]
        assert [step for _, step in steps] == list(range(600))
        assert {attempt for attempt, _ in steps} == {1, 2}
    assert [attempt["state"] for attempt in lab.json("show", job)["attempts"]] == ["cancelled", "succeeded"]


def test_ipython(lab):
    env = {**lab.env, "TERM": "xterm-256color", "IPYTHONDIR": str(lab.folder / "ipython")}
    user = Terminal([*GPUTUI, "exec", sys.executable, "-m", "IPython"], env, lab.work)
    try:
        user.sees("In [1]:")
        user.send("import os, time; os.environ['CUDA_VISIBLE_DEVICES']\r")
        user.sees("Out[1]: '0'")
        user.send("print('a' + 'sleep'); time.sleep(100)\r")
        user.sees("asleep")
        user.send("\x03")
        user.sees("KeyboardInterrupt", "In [3]:")
        user.send("exit\r")
        assert user.ends() == 0
    finally:
        user.close()
