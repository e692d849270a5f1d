"""A keeper's record must fit in its block, or an ended job would read as one that never began."""

import os

import pytest

from gputui.keeper import journal
from gputui.logs.failure import LONGEST_CAUSE


@pytest.mark.parametrize("letter", ["a", "字", "🙂"])
def test_the_longest_result_is_read_back_whole(tmp_path, letter):
    about = {"keeper": 1, "started_at": 1.0, "devices": "0,1", "command": bytes(600), "cwd": bytes(400)}
    result = {"started_at": 1.0, "ended_at": 2.0, "cpu_time": 1.0, "max_rss": 1, "disk": 1, "status": 0}
    result["hidden_failure"] = ("background", 1, letter * LONGEST_CAUSE)
    result["set_beside"] = [letter * 149 + str(number) for number in range(3)]
    result["unread"] = "e" * 200
    record = {"version": 1, "job": 7, "attempt": 1, "pid": 2, "started": 3, "about": about, "result": result}
    path, report = str(tmp_path / "journal"), (None, None, '{"loss":0.5}', None)
    fd = journal.create(path)
    journal.write_report(fd, record, report)
    journal.write(fd, record)
    os.close(fd)
    found, found_report = journal.read(path, 7, 1)
    assert (found["result"], found_report) == (result, report)
