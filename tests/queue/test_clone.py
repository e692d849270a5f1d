import json
import shlex

import pytest

from gputui.client.flags import parse_flags
from gputui.display.options import as_flags
from gputui.jobfiles.arguments import with_argument
from gputui.model.errors import InputError
from tests.queue.helpers import refused


def cloned(lab, *words, **more):
    return lab.reaches(int(lab.run("clone", *words, **more).stdout))


def test_it_keeps_the_folder_environment_and_options_but_for_what_is_given(lab):
    flags = ["--name", "a", "--env", "OWN=own", "--gpu-memory", "8G", "--priority", 3, "--timeout", "1h"]
    lab.add(*flags, "--hold", "echo $SHARED $OWN $MORE; pwd", env={"SHARED": "first"})
    job = cloned(lab, 1, cwd=lab.folder, env={"SHARED": "second"})
    assert lab.log(job["id"]) == f"first own\n{lab.work}\n"
    assert (job["name"], job["priority"], job["options"]) == ("a", 3, lab.job(1)["options"])
    changes = ["--this-env", "--env", "MORE=more", "--cwd", ".", "--gpus", 2, "--unset", "timeout"]
    job = cloned(lab, *changes, 1, cwd=lab.folder, env={"SHARED": "second"})
    assert lab.log(job["id"]) == f"second own more\n{lab.folder}\n"
    said = lab.run("diff", 1, 3).stdout
    assert "option gpus: 1 -> 2\n" in said
    assert "option timeout: 1h -> (none)\n" in said


def test_a_parameter_is_changed_wherever_it_was_filled_in(lab):
    flags = ["--matrix", "lr=1,2", "--matrix", "seed=0", "--name", "t-{lr}", "--env", "RATE={lr}"]
    lab.run("add", *flags, "echo 1 {lr} {seed} $RATE")
    job = cloned(lab, "--set", "lr=a; b", 1)
    assert (job["name"], job["sweep"], job["params"]) == ("t-a; b", "t", {"lr": "a; b", "seed": "0"})
    assert lab.log(job["id"]) == "1 a; b 0 a; b\n"
    assert lab.log(cloned(lab, "--set", "seed=5", job["id"])["id"]) == "1 a; b 5 a; b\n"
    assert "did you mean 'seed'" in refused(lab, "clone", "--set", "sed=1", 1)
    assert cloned(lab, "--name", "apart", 1)["sweep"] is None
    assert len(lab.run("extend", "--matrix", "seed=1", "t").stdout.split()) == 2


def test_a_wandb_trial_keeps_its_types(lab):
    sweep = "method: grid\nprogram: x\ncommand: [printenv, GPUTUI_PARAMS_JSON]\n"
    lab.submit(sweep + "parameters: {lr: {values: [0.1]}, size: {value: '8'}}")
    assert json.loads(lab.log(cloned(lab, "--set", "lr=0.5", 1)["id"])) == {"lr": 0.5, "size": "8"}


def test_what_cannot_be_cloned_is_refused(lab):
    lab.run(
        "add", "--hold", "--range", "x=0:1", "--count", 1, "--search", "bayes", "--metric", "loss", "echo {x}"
    )
    assert "no parameters until it starts" in refused(lab, "clone", 1)
    assert "no job 9" in refused(lab, "clone", 9)
    assert "NAME=VALUE" in refused(lab, "clone", "--set", "x", 1)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["t", "--lr", "1", "--lr-decay", "2"], ["t", "--lr", "a b", "--lr-decay", "2"]),
        (["t", "--lr=1", "opt.lr=2"], ["t", "--lr=a b", "opt.lr=2"]),
        (["t", "+lr=-1"], ["t", "+lr=a b"]),
        ("t --lr -1 > log", "t --lr 'a b' > log"),
        ("lr='x y' t; u", "lr='a b' t; u"),
        ('t --lr="$(cat f)" | tee', "t --lr='a b' | tee"),
        ('sh -c "t --lr 1"', 'sh -c "t --lr a b"'),
    ],
)
def test_an_argument_is_set(before, after):
    assert with_argument(before, "lr", "a b") == after


@pytest.mark.parametrize(
    "command", ["t --lr --fast", "t --lr 1 && t --lr 2", ["t", "--lr"], ["t", "lr", "1"]]
)
def test_an_argument_that_is_not_there_once_is_refused(command):
    with pytest.raises(InputError, match="--command"):
        with_argument(command, "lr", "2")


def test_options_read_back_as_they_were():
    line = "--ram 8201M --timeout 3601.5 --on 0,1 --resource a=1 --resource b=2 --pattern '(?P<a>x y)' --tty"
    options = parse_flags([*shlex.split(line), "--sbatch-args=--qos=a", "--sbatch-args=--x"])
    assert parse_flags(shlex.split(as_flags(options))) == options
