"""What code ran, against real git."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from tests.queue.helpers import PYTHON, refused


@pytest.fixture
def repo(lab):
    lab.write("train.py", "import model\nprint('loss =', model.LOSS)\n")
    lab.write("model.py", "LOSS = 1\n")
    lab.write(".gitignore", "data/\n")
    lab.head = lab.commit()
    return lab


def code_now(lab, *words):
    return lab.json("show", lab.add("--hold", *(words or ["true"])))["code"]


def test_equal_code_has_an_equal_tree_and_the_repository_is_not_written_to(repo):
    (repo.work / "model.py").touch()  # `git status` would now refresh the index
    before = {path: path.stat().st_mtime_ns for path in (repo.work / ".git").rglob("*")}
    clean = code_now(repo)
    assert clean == {"commit": repo.head, "dirty": False, "tree": clean["tree"], "changed": False}
    repo.write("model.py", "LOSS = 2\n")
    edited = code_now(repo)
    assert (edited["dirty"], edited["tree"] != clean["tree"]) == (True, True)
    assert {path: path.stat().st_mtime_ns for path in (repo.work / ".git").rglob("*")} == before
    assert code_now(repo.commit() and repo)["tree"] == edited["tree"]
    repo.write("model.py", "LOSS = 1\n")
    assert code_now(repo)["tree"] == clean["tree"]


@pytest.mark.parametrize(
    "path", ["new.py", "pkg/a b/größe.sh", "big.yaml", "conf/model/big.yaml", "ds_config.json"]
)
def test_untracked_code_counts(repo, path):
    before = code_now(repo)
    repo.write(path, "new\n")
    assert code_now(repo)["dirty"]
    assert code_now(repo)["tree"] != before["tree"]


def test_what_jobs_write_does_not(repo):
    repo.write("out/.gitkeep", "")
    repo.commit()
    before = code_now(repo)
    for path in (
        *("results.json", "log.txt", "out/config.json", "exp/run1/config.yaml", "data/make.py"),
        *(
            "lightning_logs/version_0/hparams.yaml",
            "wandb/run-1/files/code/train.py",
            "outputs/1/.hydra/config.yaml",
        ),
    ):
        repo.write(path, "output")
    assert code_now(repo) == before


def test_an_edit_in_a_submodule_counts(repo):
    library = repo.folder / "library"
    library.mkdir()
    (library / "a.py").write_text("1\n")
    repo.commit(library)
    repo.git("submodule", "add", "-q", str(library), "vendor")
    repo.commit()
    assert not code_now(repo)["dirty"]
    repo.write("vendor/a.py", "2\n")
    assert "+++ b/vendor/a.py" in repo.run("diff", 1).stdout


def test_an_edit_while_a_sweep_waits_is_flagged_everywhere(repo):
    line = f"{PYTHON} -B train.py; {repo.until('edited')} # {{n}}"
    repo.run("add", "--max-parallel", 1, "--matrix", "n=1..3", line)
    repo.prints(1, "loss")
    repo.write("model.py", "LOSS = 2\n")
    repo.open("edited")
    repo.run("wait")
    jobs = repo.json("ls")
    assert [(job["metrics"]["loss"], job["code"]["changed"]) for job in jobs] == [
        (1, False),
        (2, True),
        (2, True),
    ]
    assert jobs[0]["code"]["tree"] != jobs[1]["code"]["tree"] == jobs[2]["code"]["tree"]
    assert repo.run("ls").stdout.count("code changed") == 2
    assert "2 different versions of the code (jobs 1 | 2-3)" in repo.run("results").stderr
    assert "versions" not in repo.run("results", 2, 3).stderr
    assert "param n: 1 -> 2" in repo.run("diff", 1, 2).stdout
    for words in ((1, 2), (1,), (2,)):
        assert "-LOSS = 1\n+LOSS = 2\n" in repo.run("diff", *words).stdout
    assert "their code is the same" in repo.run("diff", 2, 3).stderr


def test_in_a_stream_of_short_jobs_each_gets_the_code_that_it_met(repo):
    lines = (
        ["cat model.py"] * 20 + ["sleep 0.05; echo 'LOSS = 2' > model.py; sleep 0.05"] + ["cat model.py"] * 20
    )
    repo.run("submit", "--on", 0, "-", input="\n".join(lines))
    repo.run("wait")
    assert [job["code"]["changed"] for job in repo.json("ls")] == [False] * 21 + [True] * 20


def test_the_patch_is_one_that_git_applies(repo):
    repo.add("--hold", "true")
    repo.write("model.py", "LOSS = 2")
    repo.write("new/file.py", "new\n")
    (repo.work / "train.py").unlink()
    now, patch = code_now(repo), repo.run("diff", 1, 2).stdout
    repo.git("checkout", "-q", ".")
    repo.git("clean", "-qfd")
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=repo.work, check=True)
    assert code_now(repo) == now


def test_a_new_scheduler_records_a_start_only_if_it_can_be_sure(repo):
    first, second = (repo.add(repo.until("done")) for _ in range(2))
    repo.reaches(second, "running")
    for job, is_edited in ((first, False), (second, True)):
        repo.json("ls")
        repo.kill_scheduler()
        with contextlib.closing(sqlite3.connect(repo.home.database)) as database, database:
            back = 60 * is_edited
            database.execute(
                "UPDATE jobs SET ran_code = NULL, started_at = started_at - ? WHERE id = ?", (back, job)
            )
        assert (repo.json("show", job)["code"] is None) == is_edited


@pytest.mark.parametrize(
    "command", [["python", "src/a.py"], ["cd src && python a.py"], ["bash", "run.sh"], ["python -m src.a"]]
)
def test_outside_git_the_script_is_recorded(lab, command):
    lab.write("src/a.py", "1\n")
    lab.write("run.sh", "python src/a.py\n")
    assert code_now(lab, *command)["commit"] is None
    lab.write("src/a.py", "2\n")
    assert "+++ b/src/a.py" in lab.run("diff", 1).stdout
    assert code_now(lab) is None
    assert "no record" in refused(lab, "diff", 2)
    assert "no record" in refused(lab, "clone", "--same-code", 2)


def test_different_scripts_are_not_versions_of_each_other(lab):
    for name in "ab":
        lab.add(sys.executable, lab.write(f"{name}.py", f"print('loss=1 {name}')"))
    lab.run("wait")
    assert "versions" not in lab.run("results", "--all").stderr


@pytest.mark.parametrize(
    ("git", "words"), [(None, "git is not on the PATH"), ("echo no >&2; exit 1", "git failed: no")]
)
def test_without_git_there_is_a_notice_or_a_refusal(repo, git, words):
    programs = repo.folder / "bin"
    programs.mkdir()
    if git:
        (programs / "git").write_text(f"#!/bin/sh\n{git}")
        (programs / "git").chmod(0o755)
    env = {"PATH": str(programs)}
    assert words in repo.run("add", "/bin/true", env=env).stderr
    assert words in refused(repo, "add", "--snapshot", "/bin/true", env=env)
    assert [job["code"] for job in repo.json("ls")] == [None]


def test_a_git_that_hangs_is_given_up_on_and_then_left_alone(repo):
    slow = repo.folder / "bin/git"
    slow.parent.mkdir()
    slow.write_text(f"#!/bin/sh\necho >> {repo.folder}/calls; exec {shutil.which('sleep')} 100")
    slow.chmod(0o755)
    for _ in range(2):
        assert "too slow" in repo.run("add", "/bin/true", env={"PATH": str(slow.parent)}).stderr
        assert (repo.folder / "calls").read_text() == "\n\n"


def test_the_variables_of_a_git_hook_do_not_mislead(repo):
    job = repo.add("--hold", "true", env={"GIT_DIR": os.devnull, "GIT_INDEX_FILE": os.devnull})
    assert repo.job(job)["code"]["commit"] == repo.head


def test_recording_a_repository_imports_nothing_heavy(lab):
    lab.write("train.py", "")
    lab.commit()
    code = (
        "import sys, time; from gputui.code.listing import list_repository; import gputui.code.recording;"
        "print(*list_repository('.', time.monotonic() + 60).paths, *sys.modules)"
    )
    said = lab.start("-S", "-c", code, program=[sys.executable]).stdout.read().split()
    assert said[0] == "train.py"
    assert not {"re", "typing", "subprocess", "hashlib", "json"} & set(said)
