"""A job does what its command would have done by hand, with the code as it was at submission."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.by_hand import NEW, OLD, check_same_as_by_hand, lay_out, through_gputui
from tests.lab import eventually
from tests.queue.helpers import refused
from tests.queue.idioms import IDIOMS, PACKAGE, SELF_CONTAINED, TRAIN

pytestmark = pytest.mark.thorough


@pytest.mark.parametrize("name", IDIOMS)
def test_as_by_hand_in_git(shared_lab, name):
    command, files = IDIOMS[name]
    check_same_as_by_hand(shared_lab, files, command, in_git=True)


@pytest.mark.parametrize("name", SELF_CONTAINED)
def test_as_by_hand_outside_git_once_the_files_are_gone(shared_lab, name):
    command, files = IDIOMS[name]
    check_same_as_by_hand(shared_lab, files, command, in_git=False, deletes=True)


def test_an_unset_path_that_is_added_to_still_brings_the_working_folder(lab):
    lab.program = [
        "env",
        "-u",
        "PYTHONPATH",
        sys.executable,
        "-c",
        _without_a_path(lab.env.pop("PYTHONPATH")),
    ]
    files = {"tools/t.py": "import sys, train; print(sys.path[:4])", **TRAIN}
    check_same_as_by_hand(lab, files, "PYTHONPATH=src:$PYTHONPATH python tools/t.py", in_git=False)
    check_same_as_by_hand(lab, PACKAGE, "PYTHONPATH=${PYTHONPATH:-src} python tools/run.py", in_git=False)


def _without_a_path(root):
    return f"import runpy, sys; sys.path.insert(0, {root!r}); runpy.run_module('gputui', run_name='__main__')"


@pytest.fixture
def repo(lab):
    lab.write("train.py", "import model\nprint(model.WORD, open('conf/a.yaml').read())\n")
    lab.write("model.py", "WORD = 'old'\n")
    lab.write("conf/a.yaml", "old")
    lab.commit()
    return lab


def edit(lab):
    lab.write("model.py", "WORD = 'newer'\n")
    lab.write("conf/a.yaml", "newer")


def output_of(lab, job):
    lab.run("release", job, status=None)
    assert lab.reaches(job)["state"] == "succeeded", lab.log(job)
    return lab.log(job).strip()


def after_an_edit(lab, *words, **more):
    job = lab.add("--hold", *words, **more)
    edit(lab)
    return output_of(lab, job)


def contents(lab):
    return sorted(os.listdir(f"{lab.home.code}/contents"))


def test_nothing_is_injected_unless_something_was_edited_and_nothing_is_left(repo):
    job = repo.add("--hold", "env")
    repo.write("README.md", "notes")
    (repo.work / "model.py").touch()
    assert ".code" not in output_of(repo, job)
    assert ".code" in after_an_edit(repo, "env")
    assert not list(Path(repo.home.folder, "logs").glob("*.code"))


@pytest.mark.every_python
def test_no_compiled_file_carries_the_old_text_to_a_later_run(repo):
    assert after_an_edit(repo, "python train.py") == "old old"
    assert subprocess.check_output([sys.executable, "train.py"], cwd=repo.work, text=True) == "newer newer\n"


@pytest.mark.every_python
def test_a_second_edit_does_not_reach_it_either(repo):
    repo.write("t.py", f"import os; print('ready'); os.system({repo.until('go')!r}); import train")
    job = repo.add("--hold", "python t.py")
    edit(repo)
    repo.run("release", job)
    repo.prints(job, "ready")
    repo.write("model.py", "WORD = 'newest'\n")
    repo.open("go")
    assert output_of(repo, job) == "ready\nold old"


@pytest.mark.parametrize("layout", ["pkg", "src/pkg"])
def test_an_editable_install_and_another_sitecustomize(lab, layout):
    """pip writes a finder for the flat layout, and a path for the other."""
    where = "src" if "src" in layout else "."
    find = f"[tool.setuptools.packages.find]\nwhere = ['{where}']\ninclude = ['pkg']"
    lab.write("pyproject.toml", f"[project]\nname = 'pkg'\nversion = '1'\n{find}")
    lab.write(f"{layout}/__init__.py", "WORD = 'old'")
    lab.write("scripts/use.py", "import pkg, sitecustomize; print(pkg.WORD, sitecustomize.OWN)")
    lab.write("../site/sitecustomize.py", "OWN = 'kept'")
    python = lab.folder / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", lab.folder / "venv"], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", "-e", lab.work],
        check=True,
        env={**lab.env, "PYTHONPATH": sysconfig.get_path("purelib")},
    )
    env = {"PYTHONPATH": f"{lab.folder}/site:{lab.env['PYTHONPATH']}"}
    job = lab.add("--hold", python, "scripts/use.py", env=env)
    lab.write(f"{layout}/__init__.py", "WORD = 'newer'")
    assert output_of(lab, job) == "old kept"


def test_a_script_outside_the_tree_is_covered_with_its_modules(repo):
    repo.write("../tools/go.py", "import helper; print(helper.WORD)")
    repo.write("../tools/helper.py", "WORD = 'old'")
    job = repo.add("--hold", "python", repo.folder / "tools/go.py")
    repo.write("../tools/helper.py", "WORD = 'newer'")
    assert output_of(repo, job) == "old"


def test_a_job_that_it_submits_has_none_of_its_overlay(repo):
    after_an_edit(repo, "python -m gputui add --hold env")
    assert "1.1.code" not in output_of(repo, 2)


# What jobs write


@pytest.mark.parametrize(
    "writer",
    [
        "echo made > {name}",
        "cp made.txt {name}",
        "python -c \"open('{name}', 'w').write('made')\"",
        "python prepare.py --to {name}",
        "python fixed.py",
        "python - <<E\nopen('{name}', 'w').write('made')\nE",
    ],
)
@pytest.mark.parametrize("name", ["stats.json", "config.yaml"])
def test_what_an_awaited_job_wrote_is_read_from_the_disk(repo, writer, name):
    repo.write(name, "stale")
    repo.write("made.txt", "made")
    parser = "import argparse; p = argparse.ArgumentParser(); p.add_argument('--to'); args = p.parse_args()\n"
    repo.write("prepare.py", f"{parser}with open(args.to, mode='w') as file: file.write('made')")
    repo.write(
        "fixed.py",
        f"from pathlib import Path\nHERE = Path(__file__).parent\n(HERE / '{name}').write_text('made')",
    )
    repo.write("use.py", f"import model; print(model.WORD, open('{name}').read().strip())")
    repo.commit()
    first = repo.add("--hold", writer.format(name=name))
    between = repo.add("--after", first, "true")
    last = repo.add("--after", between, "python use.py")
    edit(repo)
    repo.run("release", first)
    assert output_of(repo, last) == "old made"
    assert repo.job(last)["code"]["changed"] is False


def test_an_edit_while_an_awaited_job_runs_is_no_output_of_it(repo):
    repo.write("first.py", f"import os, train; os.system({repo.until('go')!r}); open('config.yaml', 'w')")
    first = repo.add("python first.py")
    second = repo.add("--after", first, "python train.py")
    repo.prints(first, "old")
    edit(repo)
    repo.open("go")
    assert output_of(repo, second) == "old old"


@pytest.mark.parametrize("command", ["python count.py", "sed -i s/]/,1]/ seen.yaml"])
def test_trials_that_add_to_one_tracked_file_lose_nothing(repo, command):
    repo.write("seen.yaml", "[0]")
    repo.write(
        "count.py",
        "import json\nP = 'seen.yaml'\nseen = json.load(open(P))\njson.dump([*seen, 1], open(P, 'w'))",
    )
    repo.commit()
    repo.run("add", "--wait", "--max-parallel", 1, "--matrix", "n=1..3", f"{command} # {{n}}")
    assert json.loads(repo.read("seen.yaml")) == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "line",
    [
        "python -c \"import os; os.system('echo own > conf/a.' + 'yaml')\" && python train.py",
        "python -c \"open('conf/a.' + 'yamlx'[:4], 'w').write('own')\" && python train.py",
        'for f in conf/*.yaml; do echo own > "$f"; done; python train.py',
    ],
)
def test_what_it_writes_unannounced_is_read_from_the_disk_too(repo, line):
    assert after_an_edit(repo, line) == "old own"


def test_a_job_that_checks_out_a_branch_runs_that_branch(repo):
    repo.git("checkout", "-qb", "other")
    edit(repo)
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.run(
        "add",
        "--wait",
        "--max-parallel",
        1,
        "--matrix",
        "n=1,2",
        "git checkout -q other && python train.py {n}",
    )
    assert [repo.log(job) for job in (1, 2)] == ["newer newer\n"] * 2


def test_a_checkout_in_another_repository_changes_nothing_here(repo):
    repo.write("../dep/a.py", "")
    repo.commit(repo.folder / "dep")
    assert after_an_edit(repo, "git -C ../dep checkout -q HEAD && python train.py") == "old old"


# Where the promise cannot be kept


@pytest.mark.parametrize(
    ("command", "missed"),
    [
        ("python -I train.py", "train.py"),
        ("python -Eu train.py", "model.py"),
        ("python train.py && python -S train.py", "conf/config.yaml"),
        (f"env -i {sys.executable} train.py", "model.py"),
        ("export 'PYTHONPATH'=; python train.py", "model.py"),
        ("python -c \"import os; os.system('python -E train.py')\"", "model.py"),
        ("perl train.pl", "train.pl"),
        ("echo go && ./plain.sh", "plain.sh"),
        ("cp -r . ../copy && cd ../copy && python train.py", "model.py"),
        ("python train.py; perl -pe 1 conf/config.yaml", "conf/config.yaml"),
        ("/bin/cat conf/config.yaml", "conf/config.yaml"),
    ],
)
def test_a_miss_is_known(shared_lab, command, missed):
    files = {**TRAIN, "train.pl": f"print '{OLD}'", "plain.sh": f"#!/bin/sh\necho {OLD}", "unread.py": OLD}
    files["train.py"] = "import sys; sys.path.append('.')\n" + TRAIN["train.py"]
    outcome, job = through_gputui(shared_lab, files, command, in_git=True)
    assert NEW in outcome.output
    assert missed in job["missed_edits"]
    assert "unread.py" not in job["missed_edits"]
    assert job["code"]["changed"]
    assert f"+{files[missed].replace(OLD, NEW).splitlines()[-1]}" in shared_lab.run("diff", job["id"]).stdout


@pytest.mark.parametrize(
    ("before", "after", "missed"),
    [
        ("", "import train", ["conf/a.yaml", "model.py"]),
        ("import train", "", []),
        ("import model", "import train", ["conf/a.yaml"]),
    ],
)
def test_an_edit_just_after_the_start_is_a_miss_if_it_was_read(repo, before, after, missed):
    if os.statvfs(repo.work).f_flag & os.ST_NOATIME:
        pytest.skip("this file system does not note reads")
    repo.write(
        "t.py",
        f"import os\n{before}\nprint('ready'); os.system({repo.until('go') + '; sleep 0.1'!r})\n{after}",
    )
    job = repo.add("python t.py")
    repo.prints(job, "ready")
    edit(repo)
    repo.open("go")
    assert repo.reaches(job)["missed_edits"] == missed


def test_an_edit_once_it_is_under_way_is_a_miss_only_for_a_program_that_starts_later(repo):
    repo.write("t.py", f"import os, train\nprint('loss=1'); os.system({repo.until('go')!r})")
    repo.write("u.py", f"import os, model\nos.system({repo.until('end')!r})")
    alone, with_more = repo.add("python t.py"), repo.add("python t.py && python u.py")
    eventually(lambda: all(job["metrics"] for job in repo.jobs()))
    edit(repo)
    repo.commit()
    repo.open("go")
    assert eventually(lambda: repo.job(with_more)["missed_edits"]) == ["model.py"]
    assert repo.reaches(alone)["missed_edits"] == []


def test_an_edit_that_such_a_job_never_reads_is_no_miss(lab):
    files = {"t.py": "import json  # not plot\nprint(json.dumps(1))", "plot.py": OLD, **PACKAGE}
    _, job = through_gputui(lab, files, "python -I t.py", in_git=True)
    assert (job["missed_edits"], job["code"]["changed"]) == ([], False)


def test_a_trial_that_missed_is_neither_ranked_nor_averaged(lab):
    lay_out(lab, {"t.py": "import sys; print('loss =', 1 + int(sys.argv[1]))"})
    lab.run("add", "--hold", "--metric", "loss", "--matrix", "seed=1..3", "python -I t.py {seed}")
    output_of(lab, 1), output_of(lab, 2)
    lab.write("t.py", "print('loss = 0')")
    output_of(lab, 3)
    assert [(job["id"], job["score_caveat"]) for job in lab.json("results")] == [
        (1, None),
        (2, None),
        (3, "other code"),
    ]
    assert lab.run("results", "--csv").stdout.splitlines()[-1].startswith("3,")
    for words in (["results"], ["results", "--csv"], ["ls"], ["show", 3]):
        assert lab.run(*words).stdout.count("other code") == 1
    assert "job 3 may have read t.py" in lab.run("results").stderr
    [group] = lab.json("results", "--over", "seed")
    assert (group["mean"], group["counted"]) == (2.5, [1, 2])
    assert "with other code" in lab.run("results", "--over", "seed").stdout


def test_a_trial_that_missed_prunes_no_other(lab):
    text = (
        "import sys, time\nfor step in range(1, 10):\n"
        "    print(f'epoch {step}/9 loss', LOSS, flush=True); time.sleep(0.15)\n"
    )
    lay_out(lab, {"t.py": text.replace("LOSS", "5")})
    flags = ("--metric", "loss", "--early-stop", "median", "--min-step", 1, "--matrix", "n=1..4")
    lab.run("add", "--hold", *flags, "python -I t.py {n}")
    lab.write("t.py", text.replace("LOSS", "0"))
    lab.run("release", "1-3")
    lab.run("wait", "1-3")
    lab.write("t.py", text.replace("LOSS", "5"))
    output_of(lab, 4)


def test_a_damaged_record_is_a_miss(repo):
    job = repo.add("--hold", "python train.py")
    for name in contents(repo):
        Path(repo.home.code, "contents", name).write_text("")
    assert output_of(repo, job) == "old old"
    assert "other code" in repo.run("ls").stdout


# Whose code a job takes


@pytest.mark.parametrize("flags", [(), ("--no-snapshot",)])
@pytest.mark.parametrize("verb", ["requeue", "clone"])
def test_running_again_takes_todays_code_unless_told(repo, verb, flags):
    repo.run("add", "--wait", *flags, "python train.py")
    edit(repo)
    for more, expected in ((["--same-code"], "old old"), ([], "newer newer")):
        job = repo.run(verb, *more, 1).stdout.strip() or 1
        assert output_of(repo, int(job)) == expected
        assert repo.job(int(job))["code"]["changed"] is False


def test_a_requeue_gives_todays_code_to_what_it_revives_and_to_a_running_job(repo):
    repo.add("grep -q newer model.py")
    repo.reaches(repo.add("--after", 1, "python train.py"), "skipped")
    repo.prints(repo.add(f"python train.py; {repo.until('done')}"), "old old")
    edit(repo)
    repo.run("requeue", 1, 3)
    assert output_of(repo, 2) == "newer newer"
    repo.prints(3, "newer newer")


def test_a_requeue_sees_that_the_script_no_longer_picks_a_gpu(lab):
    lab.write("t.py", "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'\n")
    assert lab.reaches(lab.add("python t.py"))["devices"] == ["1"]
    lab.write("t.py", "")
    lab.run("requeue", 1)
    assert lab.reaches(1)["devices"] == ["0"]


def test_a_retry_finds_its_checkpoint_and_the_same_code(repo):
    line = "cat ckpt && python train.py || ! echo 1 > ckpt"
    assert after_an_edit(repo, "--retries", 1, line) == "1\nold old"


def test_a_sweep_is_extended_on_its_code(repo):
    repo.run("add", "--name", "s", "--matrix", "n=1", "python train.py {n}")
    edit(repo)
    repo.run("extend", "--matrix", "n=2", "s")
    assert output_of(repo, 2) == "old old"


def test_waiting_jobs_show_older_code_and_can_take_todays(repo):
    repo.write("other.py", "")
    for command in ("python train.py", "python train.py", "python other.py"):
        repo.add("--hold", command)
    assert "older code" not in repo.run("ls").stdout
    edit(repo)
    assert ["older code" in line for line in repo.run("ls").stdout.splitlines()[1:]] == [True, True, False]
    repo.run("edit", "--this-code", 2)
    assert repo.run("ls").stdout.count("older code") == 1
    assert [output_of(repo, job) for job in (1, 2)] == ["old old", "newer newer"]
    assert "only waiting jobs" in refused(repo, "edit", "--this-code", 1)


def test_an_edit_of_its_options_keeps_its_code_and_one_of_its_folder_does_not(repo):
    first, second = (repo.add("--hold", "python train.py") for _ in range(2))
    edit(repo)
    repo.write("../other/train.py", "print('other')")
    repo.run("edit", "--retries", 1, first)
    repo.run("edit", "--cwd", repo.folder / "other", second)
    repo.write("../other/train.py", "print('edited')")
    assert [output_of(repo, job) for job in (first, second)] == ["old old", "other"]


@pytest.mark.parametrize(("setting", "flags"), [("", ["--no-snapshot"]), ("snapshot: false", [])])
def test_opting_out(repo, setting, flags):
    repo.settings(f"simulate: 2x24G\n{setting}")
    job = repo.add("--hold", "--snapshot", "python train.py")
    assert after_an_edit(repo, *flags, "python train.py") == "newer newer"
    assert output_of(repo, job) == "old old"
    assert [each["code"]["changed"] for each in repo.json("ls")] == [False, True]


def test_a_prompt_has_the_code_at_hand(repo):
    assert [
        repo.job(repo.add("--hold", "--tty", line))["options"]["snapshot"]
        for line in ("bash", "python train.py")
    ] == [False, True]


def test_code_is_stored_once_and_freed_with_its_last_job(repo):
    repo.run("add", "--wait", "true")
    once = contents(repo)
    repo.run("add", "--wait", "--matrix", "n=1..5", "true {n}")
    assert contents(repo) == once
    edit(repo)
    newer = repo.add("--hold", "python train.py")
    repo.run("rm", "1-6")
    assert len(contents(repo)) == len(once)
    assert output_of(repo, newer) == "newer newer"
    repo.run("rm", newer)
    assert contents(repo) == []
