"""Making way and terminals, with the programs that researchers use them for."""

import sys

from tests.lab import GPUTUI, eventually
from tests.stack.conftest import ended
from tests.terminal import Terminal

RESUMES = """
import os, time, torch, lightning
from lightning.pytorch.callbacks import OnExceptionCheckpoint
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch):
        with open("steps", "a") as file:
            print(os.environ["GPUTUI_ATTEMPT"], self.global_step, file=file)
        time.sleep(0.1 if os.environ["GPUTUI_ATTEMPT"] == "1" else 0)
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)
folder = os.environ["GPUTUI_JOB_DIR"]
saved = f"{folder}/on_exception.ckpt"
trainer = lightning.Trainer(max_steps=600, logger=False, callbacks=[OnExceptionCheckpoint(folder)])
data = torch.utils.data.DataLoader(torch.ones(8, 1))
trainer.fit(Model(), data, ckpt_path=saved if os.path.exists(saved) else None)
"""


def test_lightning_makes_way_and_resumes_from_its_checkpoint(lab):
    lab.settings("simulate: 1x24G\nkill_grace: 60s")
    job = lab.add("--preemptible", "python", lab.write("fit.py", RESUMES))
    eventually(lambda: lab.read("steps").count("\n") > 20, patience=180)
    lab.add("--priority", 1, "true")
    ended(lab)
    steps = [tuple(map(int, line.split())) for line in lab.read("steps").splitlines()]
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
