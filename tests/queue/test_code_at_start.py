"""Which code a start met, when the look at the files comes later. Against real git."""

import shutil
import time

import pytest

from gputui.code.history import RECENT, History
from gputui.code.recording import Recording
from gputui.code.vault import Vault
from tests.lab import PATIENCE, eventually


class Project:
    def __init__(self, lab):
        self.lab, self.vault, self.history = lab, Vault(lab.home.code), History()
        for name in ("train.py", "model.py", "lib/util.py"):
            lab.write(name, "1\n")
        lab.commit()
        self.submitted = self.see()

    def record(self):
        return Recording(self.vault, (str(self.lab.work), None), time.monotonic() + PATIENCE)

    def see(self):
        code = self.record().code
        self.history.add(code, time.time())
        return code

    def start(self):
        """A moment that files' times are on either side of, although their clock is coarse."""
        at, clock = time.time(), self.lab.folder / "clock"
        eventually(lambda: clock.touch() or clock.stat().st_ctime > at)
        return at

    def met(self, *starts, later=0):
        now = self.record()
        now.taken_at += later
        return self.history.codes_met(self.vault, now, [(at, self.submitted) for at in starts])


@pytest.fixture
def project(lab):
    return Project(lab)


def test_starts_on_either_side_of_an_edit(project):
    before = project.start()
    project.lab.write("model.py", "2\n")
    after = project.start()
    assert project.met(before, after) == [project.submitted, project.record().code]


def test_a_start_is_not_given_code_that_was_first_seen_after_it(project):
    before = project.start()
    project.lab.write("model.py", "2\n")
    edited = project.see()
    assert project.met(before, project.start()) == [project.submitted, edited]


def test_a_start_between_two_edits_of_a_file_gets_what_was_seen_between_them(project):
    project.lab.write("model.py", "2\n")
    edited = project.see()
    start = project.start()
    project.lab.write("model.py", "3\n")
    assert project.met(start) == [edited]


def test_a_start_between_edits_of_two_files_is_unknown(project):
    project.lab.write("model.py", "2\n")
    start = project.start()
    project.lab.write("train.py", "2\n")
    assert project.met(start) == [None]


def test_code_that_was_last_seen_long_ago_is_not_trusted(project):
    project.history = History()
    project.history.add(project.submitted, time.time() - RECENT)
    project.lab.write("model.py", "2\n")
    start = project.start()
    project.lab.write("model.py", "3\n")
    assert project.met(start) == [None]


@pytest.mark.parametrize(
    "remove", [lambda work: (work / "model.py").unlink(), lambda work: shutil.rmtree(work / "lib")]
)
def test_a_deletion_counts_only_for_starts_that_surely_followed_it(project, remove):
    before = project.start()
    remove(project.lab.work)
    after = project.start()
    assert project.met(before, after) == [None, project.record().code]


def test_saving_a_file_unchanged_counts_for_nothing_unless_the_look_is_late(project):
    start = project.start()
    project.lab.write("model.py", "1\n")
    assert project.met(start) == [project.submitted]
    assert project.met(start, later=RECENT) == [None]


def test_a_late_look_is_good_if_nothing_was_touched_since_the_start(project):
    project.lab.write("model.py", "2\n")
    assert project.met(project.start(), later=3600) == [project.record().code]


def test_starts_that_queue_behind_a_slow_look_are_not_given_the_edit_that_it_saw(lab):
    project, programs, git = Project(lab), lab.folder / "bin", shutil.which("git")
    programs.mkdir()
    (programs / "git").write_text(f'#!/bin/sh\n{lab.until("edited")}\nexec {git} "$@"\n')
    (programs / "git").chmod(0o755)
    lab.run("pause", env={"PATH": f"{programs}:{lab.env['PATH']}"})  # only the scheduler has the slow git
    lab.run("submit", "--on", 0, "-", input="true\n" * 5 + "touch started")
    lab.run("resume")
    eventually((lab.work / "started").exists)
    project.start()
    lab.write("model.py", "2\n")
    lab.open("edited")
    lab.add("true")
    lab.run("wait")
    trees = [job["code"] and job["code"]["tree"] for job in lab.json("ls")]
    assert trees[6] == project.record().code["tree"]
    assert set(trees[:6]) <= {project.submitted["tree"], None}  # unknown if the machine was slow
