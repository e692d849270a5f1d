"""Jobs that run the code as it was submitted."""

import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from tests.lab import eventually
from tests.queue.helpers import PYTHON, keeper_of, pid_in, refused


@pytest.fixture
def repo(lab):
    lab.write("train.py", "import model\nprint(model.WORD, open('conf/a.yaml').read())\n")
    lab.write("model.py", "WORD = 'old'\n")
    lab.write("conf/a.yaml", "old")
    lab.write(".gitignore", "data/\n")
    lab.write("data/set.txt", "data")
    lab.commit()
    return lab


def edit(lab):
    lab.write("model.py", "WORD = 'new'\n")
    lab.write("conf/a.yaml", "new")


def after_an_edit(lab, *words, change=edit, **more):
    """What the job prints."""
    job = lab.add("--snapshot", "--hold", *words, **more)
    change(lab)
    lab.run("release", job)
    assert lab.reaches(job)["state"] == "succeeded", lab.log(job)
    return lab.log(job).strip()


def contents(lab):
    return sorted(os.listdir(f"{lab.home.code}/contents"))


@pytest.mark.parametrize(
    "line",
    [
        "{python} train.py",
        "{python} -m train",
        "{python} {work}/train.py",
        "cd {work} && {python} train.py",
        "cd conf && cd .. && {python} link.py",
        "bash run.sh",
        "./run.sh",
    ],
)
def test_it_runs_the_code_as_it_was(repo, line):
    (repo.work / repo.write("run.sh", f"{PYTHON} train.py")).chmod(0o755)
    (repo.work / "link.py").symlink_to("train.py")
    assert after_an_edit(repo, line.format(python=PYTHON, work=repo.work)) == "old old"
    assert repo.job(1)["code"]["changed"] is False
    assert os.listdir(repo.job(1)["folder"]) == []


def test_even_when_the_working_tree_has_gone(repo):
    def delete(lab):
        for name in ("train.py", "model.py", "conf/a.yaml"):
            (lab.work / name).unlink()

    assert after_an_edit(repo, sys.executable, "train.py", change=delete) == "old old"
    assert not (repo.work / "train.py").exists()


def test_data_is_found_from_a_subfolder_and_above_the_tree(repo):
    (repo.folder / "beside.txt").write_text(" beside")
    line = "cat ../data/set.txt ../../beside.txt; echo out > ../../out.txt"
    assert after_an_edit(repo, line, cwd=repo.work / "conf") == "data beside"
    assert (repo.folder / "out.txt").read_text() == "out\n"


@pytest.mark.parametrize("layout", ["pkg", "src/pkg"])
def test_an_editable_install_imports_the_copy(repo, layout):
    """pip writes a finder for the flat layout, and a path for the other."""
    repo.write(f"{layout}/__init__.py", "")
    repo.write(f"{layout}/part.py", "WORD = 'old'")
    where = "src" if "src" in layout else "."
    find = f"[tool.setuptools.packages.find]\nwhere = ['{where}']\ninclude = ['pkg']"
    repo.write("pyproject.toml", f"[project]\nname = 'pkg'\nversion = '1'\n{find}")
    repo.write(
        "scripts/use.py", "import json, pkg.part, sitecustomize; print(pkg.part.WORD, sitecustomize.OWN)"
    )
    repo.write("json.py", "raise SystemExit('this shadows nothing when the script is run in place')")
    (repo.folder / "site").mkdir()
    (repo.folder / "site/sitecustomize.py").write_text("OWN = 'kept'")
    venv = repo.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [
        venv / "bin/python",
        "-m",
        "pip",
        "install",
        "-q",
        "--no-index",
        "--no-build-isolation",
        "-e",
        repo.work,
    ]
    (repo.work / "json.py").rename(repo.folder / "json.txt")
    subprocess.run(install, check=True, env={**repo.env, "PYTHONPATH": sysconfig.get_path("purelib")})
    (repo.folder / "json.txt").rename(repo.work / "json.py")

    def change(lab):
        lab.write(f"{layout}/part.py", "WORD = 'new'")

    env = {"PYTHONPATH": f"{repo.folder}/site:{repo.env['PYTHONPATH']}"}
    assert after_an_edit(repo, venv / "bin/python", "scripts/use.py", change=change, env=env) == "old kept"


def test_outputs_end_up_where_they_would_have_been(repo):
    repo.write("table.csv", "head\n")
    repo.commit()
    for name in ("last.pt", "notes.txt"):
        repo.write(name, "earlier\n")
    line = (
        "mkdir -p runs/a; echo 1 > runs/a/m.pt; echo 2 > data/cache; echo 3 >> notes.txt; "
        "echo 4 > new; mv new last.pt; echo 5 >> table.csv; echo 6 > conf/made.txt"
    )
    after_an_edit(repo, line)
    repo.run("rm", 1)
    names = ("runs/a/m.pt", "data/cache", "notes.txt", "last.pt", "table.csv", "conf/made.txt", "conf/a.yaml")
    assert list(map(repo.read, names)) == ["1\n", "2\n", "earlier\n3\n", "4\n", "head\n5\n", "6\n", "new"]
    assert (repo.work / "runs").stat().st_mode == (repo.work / "conf").stat().st_mode


def test_jobs_that_write_the_same_names_lose_nothing(repo):
    line = (
        "mkdir -p logs/version_0; for f in logs/version_0/m.pt best.pt logs/{n}.txt model.py; "
        "do echo {n} > $f; done; "
        f"echo ready; {repo.until('done')}"
    )
    repo.run("add", "--snapshot", "--matrix", "n=1,2", line)
    for job in (1, 2):
        repo.prints(job, "ready")
    edit(repo)
    repo.open("done")
    repo.run("wait")
    for pattern in ("logs/version_0*/m.pt", "best*.pt", "logs/?.txt", "model.job?.py"):
        assert sorted(path.read_text() for path in repo.work.glob(pattern)) == ["1\n", "2\n"]
    assert repo.read("model.py") == "WORD = 'new'\n"
    assert "same names" in repo.job(1)["warning"]


def test_outputs_cross_to_another_disk(repo):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        Path(other, "a.sh").write_text("mkdir out; echo 1 > out/a; echo 2 > b")
        after_an_edit(repo, "bash a.sh", cwd=other, change=lambda _: Path(other, "a.sh").write_text("false"))
        assert sorted(os.listdir(other)) == ["a.sh", "b", "out"]


def test_a_retry_finds_its_checkpoint_and_the_same_code(repo):
    assert (
        after_an_edit(repo, "--retries", 1, f"cat ckpt && {PYTHON} train.py || ! echo 1 > ckpt")
        == "1\nold old"
    )


def test_outputs_survive_the_death_of_the_keeper(repo):
    job = repo.add("--snapshot", f"echo 1 > out.pt; echo $$ > {repo.work}/pid; {repo.until('done')}")
    os.kill(keeper_of(pid_in(repo, "pid")), signal.SIGKILL)
    repo.reaches(job, "lost")
    repo.open("done")
    eventually(lambda: repo.read("out.pt") == "1\n")


def test_rm_keeps_a_job_whose_outputs_cannot_be_moved(repo):
    job = repo.add("--snapshot", f"echo 1 > conf/out.pt; echo ready; {repo.until('done')}")
    repo.prints(job, "ready")
    (repo.work / "conf").rename(repo.work / "away")
    repo.write("conf", "a file is in the way")
    repo.open("done")
    assert "outputs are still in" in repo.reaches(job)["warning"]
    assert "has outputs in" in refused(repo, "rm", job, status=3)
    (repo.work / "conf").unlink()
    repo.run("rm", job)
    assert repo.read("conf/out.pt") == "1\n"


def test_code_is_stored_once_and_freed_with_its_last_job(repo):
    repo.run("add", "--snapshot", "--wait", "true")
    once = contents(repo)
    repo.run("add", "--snapshot", "--wait", "--matrix", "n=1..5", "true {n}")
    assert contents(repo) == once
    edit(repo)
    newer = repo.add("--snapshot", "--hold", f"{PYTHON} train.py")
    repo.run("rm", "1-6")
    assert len(contents(repo)) == len(once)
    repo.run("release", newer)
    repo.prints(newer, "new new")
    repo.run("wait")
    repo.run("rm", newer)
    assert contents(repo) == []
    assert after_an_edit(repo, f"{PYTHON} train.py") == "new new"


def test_a_damaged_record_is_not_run(repo):
    job = repo.add("--snapshot", "--hold", "true")
    for name in set(contents(repo)) - {repo.job(job)["code"]["tree"]}:
        Path(repo.home.code, "contents", name).write_text("")
    repo.run("release", job)
    assert "damaged" in repo.reaches(job, "failed")["reason"]


def test_the_same_code_repeats_a_run_that_had_no_snapshot(repo):
    repo.run("add", "--wait", f"{PYTHON} -B train.py")
    edit(repo)
    assert repo.run("clone", "--same-code", "--follow", 1).stdout == "2\nold old\n"
    assert repo.run("clone", "--follow", 1).stdout == "3\nnew new\n"
    assert repo.job(1)["code"] == repo.job(2)["code"]


def test_a_sweep_with_a_snapshot_is_extended_on_that_code(repo):
    repo.run("add", "--snapshot", "--name", "s", "--matrix", "n=1", f"{PYTHON} train.py {{n}}")
    edit(repo)
    repo.run("extend", "--matrix", "n=2", "s")
    repo.prints(2, "old old")


def test_the_setting(repo):
    repo.settings("simulate: 2x24G\nsnapshot: true")
    job = repo.add("--hold", f"{PYTHON} train.py")
    edit(repo)
    repo.run("release", job)
    repo.prints(job, "old old")
    assert repo.run("exec", "pwd", input="").stdout == f"{repo.work}\n"
    assert "there is no snapshot" in repo.run("add", "--cwd", "/", "true").stderr


def test_an_edit_cannot_take_a_snapshot_out_of_its_tree(repo):
    job = repo.add("--snapshot", "--hold", "true")
    assert "snapshot" in refused(repo, "edit", "--cwd", "/", job)
    repo.run("edit", "--cwd", "/", "--unset", "snapshot", job)
    assert repo.job(job)["code"] is None
