"""The charts and the presenter's view, on real jobs."""

import re

import pytest

from gputui.ui import presenting
from gputui.ui.app import Gputui

pytestmark = pytest.mark.usefixtures("at_any_speed")

TRIAL = "for i in 1 2 3 4; do echo step $i/4 loss=$(({x} * 10 + {seed} - i)) acc=0.$i; done"


def sweep(lab):
    lab.run("add", "--name", "tune", "--metric", "loss", "--matrix", "x=1,2", "--matrix", "seed=0,2", TRIAL)
    lab.run("wait")


@pytest.mark.every_python
async def test_the_cursor_reads_values_of_trials_and_of_their_means(lab, screen):
    sweep(lab)
    async with screen() as ui:
        await ui.press("w", "C")
        await ui.sees("loss", "acc")
        await ui.press("enter", "left", "left", "L", "s")
        await ui.sees("At step 3", "log scale", "mean of 3 points")
        assert re.findall(r"■ (\d) x=\d seed=\d +(\d+) ", ui.text) == [
            ("1", "7"),
            ("2", "9"),
            ("3", "17"),
            ("4", "19"),
        ]
        await ui.press("v", "+")
        await ui.sees("zoomed", "x=1 (2 seeds)", "8 ± 1.4", "18 ± 1.4")
        await ui.press("x")
        await ui.sees("time", "Last values")
        assert lab.states() == ["succeeded"] * 4


async def test_marked_jobs_of_no_sweep_are_charted_as_they_run_and_steered(lab, screen):
    lab.add("--name", "one", f"echo step 1 loss=5; {lab.until('go')}; echo step 2 loss=4.25; sleep 600")
    lab.add("--name", "two", "echo step 1 loss=7; sleep 600")
    async with screen() as ui:
        await ui.sees("2 running")
        await ui.press("ctrl+a", "C")
        await ui.sees("1 one", "2 two")
        lab.open("go")
        await ui.sees("4.25")
        await ui.press("down", "c", "y")
        await ui.until(lambda: lab.states() == ["running", "cancelled"])


async def test_no_key_of_the_presenter_touches_a_job_and_it_follows_the_action(lab, screen, monkeypatch):
    monkeypatch.setattr(presenting, "LINGER", 0)
    sweep(lab)
    async with screen((80, 24)) as ui:
        await ui.press("P")
        await ui.sees("best loss", "4 of 4 trials", "x=1 seed=0", "GPU 1")
        lab.run("add", "--name", "next", "--matrix", "n=1..3", "sleep 600.{n}")
        await ui.sees(" next ", "0 of 3 trials", "time left is unknown")
        await ui.press(*"cyKyryxyhp+-t!yFuaDe:", "enter", "space", "escape")
        await ui.sees("Jobs")
        assert lab.states()[4:] == ["running", "running", "queued"]
        assert not lab.json("status")["paused"]
        assert {job["priority"] for job in lab.jobs()} == {0}


async def test_the_presenter_ranks_the_finished_and_shows_the_running_apart(lab, screen):
    lab.run("add", "--name", "tune", "--gpus", 0, "--cpus", 0, "--metric", "loss", "--matrix", "x=9,1,2,3",
            "echo step 1/2 loss={x}; test {x} = 9 || sleep 600")  # fmt: skip
    async with screen() as ui:
        await ui.sees("1 succeeded", "3 running")
        await ui.press("P")
        await ui.sees("best finished loss", "1 ■ x=9", "running, against the leader", "8 ahead", "6 ahead")


async def test_the_presenter_shows_a_leaders_caveat(lab, screen):
    line = "echo step 1 acc=0.{x}; echo step 2 acc=nan"
    lab.run("add", "--wait", "--metric", "acc", "--pick", "best", "--matrix", "x=5", line)
    async with screen() as ui:
        await ui.press("P")
        await ui.sees("x=5", "not finite later")


async def test_with_repeats_the_screen_leads_with_the_best_mean(lab, screen):
    line = "echo val_acc=$(echo 0.5 0.7 0.9 0.1 | cut -d' ' -f $(({x} + {seed})))"
    lab.run("add", "--wait", "--metric", "val_acc", "--matrix", "x=1,3", "--repeat", "seed=0..1", line)
    async with screen() as ui:
        await ui.press("P")
        await ui.sees("best mean val_acc", "highest mean val_acc first", "1 ■ x=1 ", "0.6 │", "2 ■ x=3 ")
        await ui.press("escape", "w")
        await ui.sees("best mean 0.6", "by each setting's mean over seed")


async def test_news_arrives_even_if_the_first_view_is_covered_before_it_refreshes(lab, screen, monkeypatch):
    monkeypatch.setattr(Gputui, "call_after_refresh", lambda *_: True)
    async with screen() as ui:
        sweep(lab)
        await ui.sees("4 succeeded")


async def test_seeds_that_succeeded_with_no_score_are_not_called_unfinished(lab, screen):
    line = "echo step 1 loss=0.5 # {seed}"
    lab.run("add", "--wait", "--metric", "val_acc", "--matrix", "seed=0..1", line)
    async with screen() as ui:
        await ui.sees("seed=0", "seed=1")
        await ui.press("ctrl+a", "C")
        await ui.sees("Last values", "v over seeds")
        await ui.press("v")
        await ui.sees("(2 seeds)")
