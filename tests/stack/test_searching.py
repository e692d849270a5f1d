import json
import math
from random import Random

import pytest

from gputui.core.pruning import Pruner, TrialCurve
from gputui.jobfiles import plan_files
from tests.stack.conftest import PATIENCE


def test_a_search_over_a_real_model_prunes_and_finds_a_good_setting(lab):
    shorter = lab.read("with_torch.py").replace("range(400)", "range(100)")
    lab.write("with_torch.py", f"import time\n{shorter}    time.sleep(0.1)\n")  # as if a GPU were at work
    lab.run("submit", "search.yaml")
    waiting = lab.start("wait", "--json", "--timeout", PATIENCE)
    jobs = json.loads(waiting.communicate()[0])
    pruned = [job for job in jobs if job["stop_cause"] == "pruned"]
    assert waiting.returncode == 0 and len(pruned) >= 3, [(job["params"], job["reason"]) for job in jobs]
    assert len({job["command"] for job in jobs}) == 12
    for job in jobs:
        assert job["command"] == "python with_torch.py --lr {lr} --width {width}".format(**job["params"])
    assert any("epoch 27/27" not in lab.log(job["id"]) for job in pruned)
    best = lab.json("results", "moons")[0]
    assert best["state"] == "succeeded" and best["score"] < 0.05
    assert lab.log(best["id"]).endswith(f"val_loss={best['score']:.4f}\n")


@pytest.mark.parametrize(
    "keys",
    [
        {"min_iter": 3},
        {"min_iter": 2, "eta": 2},
        {"max_iter": 27, "s": 2},
        {"max_iter": 40, "s": 3, "eta": 2},
    ],
)
@pytest.mark.parametrize("strict", [{}, {"strict": False}])
@pytest.mark.parametrize("goal", ["minimize", "maximize"])
def test_hyperband_stops_the_runs_that_wandbs_own_does(tmp_path, keys, strict, goal):
    from sweeps import RunState, SweepRun, stop_runs

    sweep = {
        "program": "t.py",
        "method": "grid",
        "metric": {"name": "m", "goal": goal},
        "parameters": {"a": {"values": [1, 2]}},
        "early_terminate": {"type": "hyperband", **strict, **keys},
    }
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
    pruner = Pruner(plan_files(["sweep.yaml"], {}, str(tmp_path), {})["sweeps"][0]["stopping"], "m")
    rng, runs, ours, theirs = Random(0), [], [], []
    for number in range(30):
        level, values = rng.random(), []
        run = SweepRun(name=str(number), state=RunState.running, history=[])
        runs.append(run)
        while len(values) < 27 and number not in ours:
            values.append(level + math.exp(-len(values) / 5) * (goal == "minimize") + rng.gauss(0, 0.05))
            run.history.append({"m": values[-1]})
            curve = TrialCurve("m", [100 * step for step in range(len(values))], values)
            ours += pruner.observe(number, curve, len(values) / 100, [number])
            if stop_runs(sweep, runs) and number not in theirs:
                theirs.append(number)
        run.state = RunState.finished
    assert ours == theirs and len(ours) > 5
