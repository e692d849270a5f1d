"""Pruning and drawing, in virtual time."""

import math

import pytest

from gputui.core.jobs import Family
from gputui.core.pruning import Pruner, TrialCurve, first_rung
from gputui.display.causes import cause_in_words
from gputui.jobfiles.stopping import stopping_of
from gputui.model.options import parse_options
from tests.core.rig import Rig


def curve(values, every=1):
    return TrialCurve("acc", [every * (index + 1) for index in range(len(values))], values)


class Race:
    """Trials of 27 steps, each on a GPU of its own."""

    def __init__(self, trials=4, **given):
        options = parse_options({"early_stop": "asha", "metric": "acc:max", "min_step": 3, **given})
        self.family = Family("race", stopping=stopping_of(options, ""))
        self.family.pruner = Pruner(self.family.stopping, "acc")
        self.rig = Rig(gpus=trials)
        self.rig.add(trials, self.family)
        self.rig.step()

    def report(self, number, values, every=1, length=27):
        """The trials that are told to stop."""
        progress = length and len(values) * every / length
        self.rig.queue.observed(self.rig.jobs[number], curve(values, every), progress)
        return [int(line.split()[1]) for line in self.rig.step() if line.startswith("stop")]

    def why(self, number):
        return cause_in_words(self.rig.jobs[number].stop_cause)

    def finish(self, number):
        cause = self.rig.jobs[number].stop_cause
        return self.rig.end(number, "cancelled" if cause else "succeeded", cause=cause)


def test_a_verdict_that_was_put_off_is_given_though_several_points_come_at_once():
    race = Race()
    assert race.report(1, [0.1, 0.5, 0.7], length=None) == []
    assert race.report(2, [0.1, 0.2, 0.3], length=None) == []  # for all that is known, this is the end
    assert race.report(2, [0.1, 0.2, 0.3, 0.3, 0.3], length=None) == [2]


def test_a_trial_outside_the_top_third_at_a_rung_is_stopped_and_says_why():
    race = Race()
    assert race.report(1, [0.1, 0.5, 0.74]) == []
    assert race.report(2, [0.1, 0.2]) == []
    assert race.report(2, [0.1, 0.2, 0.61]) == [2]
    assert race.why(2) == "pruned at step 3: acc 0.61, below the top third (0.74)"


def test_a_young_trial_is_held_against_the_others_at_its_own_step():
    race = Race()
    race.report(1, [0.1, 0.2, 0.3] + [0.99] * 20)
    assert race.report(2, [0.2, 0.3, 0.4]) == []


def test_a_rival_that_reports_less_often_gains_nothing_from_its_later_point():
    race = Race()
    race.report(1, [0.9], every=8)
    assert race.report(2, [0.1, 0.2, 0.3]) == []


def test_the_first_at_a_rung_is_judged_when_others_arrive_but_not_long_after():
    race = Race()
    race.report(1, [0.1] * 4)
    race.report(2, [0.1] * 8)
    assert race.report(3, [0.5] * 3) == []  # the two tie for second place, of three
    race = Race()
    race.report(1, [0.1] * 4)
    assert race.report(2, [0.5] * 3) == [1]
    race = Race()
    race.report(1, [0.1] * 8)
    assert race.report(2, [0.5] * 3) == []


@pytest.mark.parametrize(("metric", "stopped"), [("acc:max", [1]), ("acc:min", [2])])
def test_the_direction_decides_who_trails(metric, stopped):
    race = Race(metric=metric)
    assert race.report(1, [0.1] * 3) + race.report(2, [0.9] * 3) == stopped


def test_ties_and_silent_trials_are_never_pruned():
    race = Race()
    assert [race.report(number, [0.5] * 3) for number in (1, 2, 3)] == [[], [], []]
    assert race.rig.jobs[4].stop_cause is None


def test_a_trial_that_is_nearly_done_or_may_be_is_left_to_finish():
    race = Race(min_step=9)
    race.report(1, [0.9] * 9, length=10)
    assert race.report(2, [0.1] * 9, length=10) == []
    assert race.report(3, [0.05] * 9, length=None) == []  # nobody has gone beyond step 9


def test_with_pick_best_a_trial_is_judged_by_its_best_so_far():
    for pick, stopped in (("last", [2]), ("best", [1])):
        race = Race(pick=pick)
        race.report(1, [0.5, 0.6, 0.7])
        assert race.report(2, [0.5, 0.8, 0.1]) == stopped


def test_the_median_rule_stops_the_worse_half():
    race = Race(5, early_stop="median")
    stopped = [race.report(number, [value] * 3) for number, value in enumerate((0.5, 0.6, 0.7, 0.65, 0.1), 1)]
    assert stopped == [[], [], [1], [], [5]]
    assert race.why(5) == "pruned at step 3: acc 0.1, below the median (0.6)"


def test_a_trial_that_was_requeued_runs_to_its_end():
    race = Race()
    race.report(1, [0.9] * 3)
    assert race.report(2, [0.1] * 3) == [2]
    race.rig.queue.restart(race.rig.jobs[2])
    race.rig.step()
    assert "launch 2 on 1" in race.finish(2)
    assert race.report(2, [0.1] * 3) == []


def test_a_value_that_is_not_finite_sets_no_bar():
    race = Race()
    race.report(1, [math.inf] * 3)
    race.report(2, [math.nan] * 3)
    assert race.report(3, [0.1] * 3) == []


def test_pruning_is_no_failure_and_holds_up_no_job_that_waits_for_the_sweep():
    race = Race(2)
    rig, race.family.max_failures = race.rig, 1
    rig.add(gates=[rig.gate("race", 1, 2)])
    rig.add(gates=[rig.gate("2", 2)])
    race.report(1, [0.9] * 3)
    race.report(2, [0.1] * 3)
    assert race.finish(2) == ["cancelled 2", "skipped 4"]
    assert (race.family.failures, rig.outcomes[4].reason) == (0, "job 2 was pruned, or diverged")
    assert race.finish(1) == ["succeeded 1", "launch 3 on 0"]


@pytest.mark.parametrize(
    ("reports", "every", "progress", "rung"),
    [
        (2, 1, 2 / 27, None),
        (3, 1, 3 / 27, 3),
        (9, 100, 1, 200),
        (1, 1, 0.5, None),
        (2, 1, 0.4, 2),
        (5, 1, None, None),
    ],
)
def test_the_first_rung_is_a_ninth_of_the_way_and_never_the_first_report(reports, every, progress, rung):
    assert first_rung(curve([0.5] * reports, every), progress) == rung


def test_a_search_draws_only_as_many_trials_as_have_a_place():
    rig = Rig(gpus=2)
    rig.add(5, Family("search", searches=True))
    assert rig.step() == ["draw 1", "draw 2"]
    rig.queue.drawn(rig.jobs[1], 0)
    assert rig.step() == ["launch 1 on 0"]
    assert rig.end(1) == ["succeeded 1", "draw 3"]


def test_a_trial_that_is_cancelled_or_paused_while_it_is_drawn_does_not_start():
    rig = Rig(gpus=2)
    rig.add(2, Family("search", searches=True))
    rig.step()
    rig.queue.cancel(rig.jobs[1], 0)
    rig.queue.set_paused(True)
    rig.queue.drawn(rig.jobs[2], 0)
    assert rig.step() == ["update 1", "cancelled 1", "update 2"]
    rig.queue.set_paused(False)
    assert rig.step() == ["launch 2 on 0"]  # with the values that it has


def test_a_search_that_has_failed_leaves_the_gpus_to_others():
    rig, family = Rig(), Family("search", searches=True)
    rig.add(2, family)
    rig.add()
    rig.step()
    family.search_trouble = "the search failed"
    rig.queue.returned(rig.jobs[1], 0)
    assert rig.step() == ["update 1", "launch 3 on 0"]
    assert rig.why(2) == "the search failed"


@pytest.mark.parametrize("state", ["failed", "timeout"])
def test_a_trial_that_can_no_longer_win_sets_no_bar(state):
    race = Race()
    race.report(1, [0.7, 0.8, 0.9])
    race.rig.end(1, state)
    assert race.report(2, [0.1, 0.2, 0.3]) == []
    race.report(3, [0.1, 0.2, 0.4])
    assert race.report(4, [0.1, 0.1, 0.1]) == [4]


def test_trials_that_fell_before_a_rung_count_as_the_worst_for_the_median():
    race = Race(trials=5, early_stop="median")
    for number in (1, 2):
        race.report(number, [0.1])
        race.rig.end(number, "failed")
    assert [race.report(number, [0.1, 0.2, value]) for number, value in ((3, 0.9), (4, 0.8), (5, 0.7))] == [
        []
    ] * 3
