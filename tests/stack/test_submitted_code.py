"""The real libraries run the submitted code, and so does the oldest Python that a job may use."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.by_hand import NEW, OLD, by_hand, check_same_as_by_hand, through_gputui
from tests.queue.idioms import IDIOMS, MODEL
from tests.stack.conftest import provide

RANKS = f"""
import os, torch, model
@torch.jit.script
def scripted(x: int) -> str:
    return "{OLD}"
class Data(torch.utils.data.Dataset):
    def __len__(self): return 2
    def __getitem__(self, index): return model.WORD + "{OLD}"
if __name__ == "__main__":
    loader = torch.utils.data.DataLoader(Data(), num_workers=1, multiprocessing_context="spawn")
    open(f"rank{{os.environ['RANK']}}.out", "w").write(str([scripted(1), *loader]))
"""
LIGHTNING = f"""
import torch, lightning, model
class Net(lightning.LightningModule):
    def __init__(self, word: str = ""):
        super().__init__()
        self.layer, self.word = torch.nn.Linear(1, 1), word
    def training_step(self, batch):
        open(f"rank{{self.global_rank}}.out", "w").write(model.WORD + self.word + "{OLD}")
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)
trainer = lightning.Trainer(max_steps=1, devices=2, strategy="ddp", logger=False, enable_checkpointing=False)
trainer.fit(Net(open("word.yaml").read()), torch.utils.data.DataLoader(torch.ones(8, 1)))
"""
HYDRA = """
import hydra
@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(config):
    open("seen.out", "w").write(str(config) + hydra.utils.instantiate(config.net))
main()
"""
CASES = {
    "torchrun": ("torchrun --nproc-per-node 2 t.py", {"t.py": RANKS, **MODEL}),
    "accelerate": ("RANK=0 accelerate launch --cpu t.py", {"t.py": RANKS, **MODEL}),
    "lightning": ("python t.py", {"t.py": LIGHTNING, "word.yaml": OLD, **MODEL}),
    "hydra": (
        "python t.py net=big hydra.run.dir=out hydra/job_logging=none",
        {
            "t.py": HYDRA,
            "conf/config.yaml": f"defaults: [net: small, _self_]\nlr: {OLD}",
            "conf/net/small.yaml": "a: 1",
            "conf/net/big.yaml": f"_target_: nets.make\nword: {OLD}",
            "nets.py": f"def make(word): return word + '{OLD}'",
        },
    ),
    "transformers": (
        "python t.py exp/small.json",
        {
            "t.py": "import sys, transformers\nconfig = transformers.BertConfig.from_json_file(sys.argv[1])\n"
            "config.to_json_file('made.out')",
            "exp/small.json": f'{{"word": "{OLD}"}}',
        },
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_library_leaves_the_same_files_as_by_hand(lab, name):
    """What they print has times and pids in it."""
    command, files = CASES[name]
    if name == "transformers":
        provide(lab, name)
    expected = by_hand(lab, files, command)
    outcome, job = through_gputui(lab, files, command, in_git=True)
    assert (outcome.status, job["missed_edits"]) == (0, []), outcome.output
    assert outcome.files == expected.files
    made = str([content for path, content in outcome.files.items() if path not in files])
    assert OLD in made
    assert NEW not in made + outcome.output


def test_uv_runs_it_and_keeps_its_environment(lab):
    lab.env.update(
        UV_OFFLINE="1",
        UV_CACHE_DIR=str(lab.folder / "uv"),
        UV_PYTHON=shutil.which("python", path=lab.env["PATH"]),
    )
    project = "[project]\nname = 'pkg'\nversion = '1'\nrequires-python = '>=3.8'\n"
    files = {
        "pyproject.toml": f"{project}[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n",
        "src/pkg/__init__.py": f"WORD = '{OLD}'",
        "t.py": "import pkg; print(pkg.WORD, pkg.__file__)",
    }

    def uv(*words):
        return subprocess.check_output(["uv", "-q", *words], cwd=lab.work, env=lab.env, text=True)

    check_same_as_by_hand(lab, files, "uv -q run python t.py", in_git=True, prepare=lambda: uv("sync"))
    assert uv("run", "--no-sync", "t.py") == f"{OLD} {lab.work}/src/pkg/__init__.py\n"


@pytest.mark.parametrize("name", IDIOMS)
def test_as_by_hand_under_python_3_8(shared_lab, conda, name, monkeypatch):
    monkeypatch.setitem(
        shared_lab.env, "PATH", f"{Path(conda, 'oldest-python/bin')}:{shared_lab.env['PATH']}"
    )
    command, files = IDIOMS[name]
    check_same_as_by_hand(shared_lab, files, command, in_git=False)
