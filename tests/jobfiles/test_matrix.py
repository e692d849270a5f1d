import re
import subprocess
import sys

import pytest

from gputui.model.errors import InputError


def test_a_plain_command_is_one_job_in_no_sweep(add, tmp_path):
    [job] = add("echo {x}", gpus=2, env=["A=b"], after="7,train").jobs
    assert (job.name, job.command, job.cwd, job.sweep) == (None, "echo {x}", str(tmp_path), None)
    assert (job.options, job.env, job.references) == ({"gpus": 2}, {"A": "b"}, ["7", "train"])


def test_planning_a_plain_command_imports_nothing_heavy():
    code = (
        "import sys; before = set(sys.modules); from gputui.jobfiles import plan_commands;"
        "plan_commands([['python', 'train.py']], {}, '/'); print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "gputui.jobfiles" in loaded
    assert not {"re", "typing", "dataclasses", "yaml", "random", "shlex", "json"} & set(loaded)


def test_a_grid_varies_its_last_parameter_fastest(add):
    plan = add("python -u src/train.py {a} {b}", matrix=["a=x,y", "b=0..1"], max_parallel=2, metric="loss")
    assert [command[-3:] for command in plan.commands] == ["x 0", "x 1", "y 0", "y 1"]
    [sweep] = plan.sweeps
    assert [sweep[key] for key in ("name", "metric", "max_parallel", "stopping")] == [
        "train",
        "loss",
        2,
        None,
    ]
    assert plan.groups[0]["options"] == {}


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("1e-4,1.10,007,no,1:30", ["1e-4", "1.10", "007", "no", "1:30"]),
        ("-1..1, 7", ["-1", "0", "1", "7"]),
        ("08..10", ["08", "09", "10"]),
        ("0..10..5", ["0", "5", "10"]),
        (r"[1,2],a\,b,../c", ["[1,2]", "a,b", "../c"]),
        (range(4, 0, -2), ["4", "2"]),
        ([0.5, True, "1..2"], ["0.5", "True", "1..2"]),
    ],
)
def test_values(add, given, values):
    assert [point["x"] for point in add("echo {x}", matrix={"x": given}).params] == values


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ("x=", "no values"),
        ("x=a,,b", "missing"),
        ("x=5..1", "is empty"),
        ("x=0.1..0.5", "whole numbers"),
        ("x=[1,2", "left open"),
        ("a b=1", "cannot name"),
        ("x=0..99999999999999999", "more than 1,000,000"),
    ],
)
def test_bad_matrices(add, matrix, cause):
    with pytest.raises(InputError, match=cause):
        add("echo {x}", matrix=matrix)


def test_name_folder_variables_and_argv_are_filled_verbatim(add, tmp_path):
    (tmp_path / "it's").mkdir()
    flags = {"name": "fit-{x}-again", "cwd": "{x}", "env": ["X=<{x}>"], "matrix": {"x": ["it's"]}}
    [job] = add(["echo", "{x}", "${x}", "{y}"], **flags).jobs
    assert (job.name, job.cwd, job.env) == ("fit-it's-again", str(tmp_path / "it's"), {"X": "<it's>"})
    assert job.command == ["echo", "it's", "${x}", "{y}"]
    assert job.sweep["name"] == "fit-again"


def test_a_filled_name_may_not_read_as_an_id(add):
    with pytest.raises(InputError, match="job id"):
        add("true", name="{x}", matrix="x=1,2")


def test_an_unused_parameter_gets_a_notice(add):
    assert add("echo {a} ${b}", matrix=["a=1", "b=2"]).notices == [
        "parameter b is used nowhere; write {b} where it belongs"
    ]


def test_a_sample_of_a_vast_grid_is_distinct_and_can_be_drawn_again(add):
    matrix = dict.fromkeys("abc", "0..999999999")
    first = add("echo {a} {b} {c}", matrix=matrix, count=50)
    seed = re.search(r"--seed (\d+)", first.notices[0])[1]
    again = add("echo {a} {b} {c}", matrix=matrix, count=50, seed=seed)
    assert len(set(first.commands)) == 50
    assert (again.commands, again.notices) == (first.commands, [])


def test_a_larger_count_extends_the_sample(add):
    few, many = (set(add("echo {a}", matrix="a=1..20", count=count, seed=1).commands) for count in (5, 19))
    assert few < many
    assert len(many) == 19


def test_a_count_beyond_the_grid_takes_all_of_it(add):
    plan = add("echo {a}", matrix="a=1..3", count=9, seed=1)
    assert len(plan.jobs) == 3
    assert "only 3 points" in plan.notices[0]


def test_sweep_options_without_a_sweep(add):
    assert add("true", max_parallel=2).notices == ["--max-parallel has no effect without a sweep"]
    assert add("true", "false", max_parallel=2).jobs[1].sweep["max_parallel"] == 2
    with pytest.raises(InputError, match="no matrix"):
        add("true", count=2)


def test_commands_that_would_fill_the_memory_are_refused(add):
    with pytest.raises(InputError, match="more than 512 MiB"):
        add("echo {a} " + "x" * 10_000, matrix="a=1..100000")
