"""No job's end falls between what the user saw and what is told on return, whatever the order of events."""

import time

import pytest

from gputui.client.queue import QueueClient
from gputui.model.overview import UNKNOWN
from gputui.ui.attention import AWAY_AFTER, Attention
from gputui.ui.model import Model


class Watcher:
    """A screen's attention, on a queue of one running job, with its events in the test's hands."""

    def __init__(self, lab, left_at=None):
        self._lab = lab
        self._model = Model(QueueClient(lab.home), bool, bool, bool)
        self._model.update(UNKNOWN)
        self.attention = Attention(self._model, left_at, time.time())

    def end_job(self):
        self._lab.open("end")
        return self._lab.reaches(1)["ended_at"]

    def news(self):
        self._model.update(UNKNOWN)
        told = self.attention.meanwhile(time.time())
        self.attention.opened(time.time())
        return told and told[0].split(": ", 1)[1]


@pytest.fixture
def watcher(lab):
    lab.add(lab.until("end"))
    return Watcher(lab)


def test_an_end_that_was_not_yet_shown_when_the_focus_went(watcher):
    watcher.news()
    watcher.attention.absent(watcher.end_job() + 10)
    assert watcher.news() == "1 succeeded"


def test_an_end_that_was_shown_while_word_of_the_lost_focus_was_on_its_way(watcher):
    watcher.news()
    ended_at = watcher.end_job()
    assert watcher.news() is None
    watcher.attention.absent(ended_at + 0.5)
    assert watcher.news() == "1 succeeded"


def test_a_focus_that_is_lost_before_the_first_news(watcher):
    watcher.attention.absent(time.time())
    watcher.news()
    watcher.end_job()
    assert watcher.news() == "1 succeeded"


@pytest.mark.parametrize("how", ["lost the focus", "pressed no key"])
def test_losing_the_focus_does_not_count_as_a_look_for_one_who_was_away(lab, watcher, how):
    watcher.news()
    if how == "lost the focus":
        watcher.attention.absent(time.time())
    watcher.end_job()
    watcher.news()
    later = time.time() + AWAY_AFTER + 1
    watcher.attention.absent(later)  # as when the desktop locks itself
    assert Watcher(lab, watcher.attention.last_seen(later)).news() == "1 succeeded"


def test_an_end_that_was_not_yet_shown_when_the_screen_was_closed(lab, watcher):
    watcher.news()
    watcher.end_job()
    watcher.attention.present(time.time())
    assert Watcher(lab, watcher.attention.last_seen(time.time())).news() == "1 succeeded"


def test_an_end_that_was_on_view_at_a_key_is_not_told(lab, watcher):
    watcher.end_job()
    watcher.news()
    watcher.attention.present(time.time())
    watcher.attention.absent(time.time())
    assert watcher.news() is None
    assert Watcher(lab, watcher.attention.last_seen(time.time())).news() is None
