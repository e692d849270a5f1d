"""Keys that steer real jobs."""

import pytest

from gputui.ui import keys

pytestmark = pytest.mark.usefixtures("at_any_speed")


def fill(lab, waiting=3):
    """Two jobs that run until `go`, and some behind them."""
    names = ["first", "second", *(f"w{number}" for number in range(waiting))]
    lab.submit("jobs:\n" + "".join(f"  - {{name: {name}, command: {lab.until('go')!r}}}\n" for name in names))
    lab.reaches(2, "running")


async def test_cancel_asks_for_a_running_job_only(lab, screen):
    fill(lab)
    async with screen() as ui:
        await ui.press("c")
        await ui.sees("Cancel job 1?")
        await ui.press("enter")
        await ui.sees("nothing was done")
        await ui.press("G", "c")
        await ui.sees("cancelled job 5")
        assert lab.states() == ["running", "running", "queued", "queued", "cancelled"]
        await ui.press("g", "c", "y")
        await ui.sees("cancelled first")
        assert lab.job(1)["signal"] == 15
        await ui.until(lambda: ui.app.view.table.rows[0] == 2)
        await ui.press("g", "K", "y")
        await ui.until(lambda: lab.job(2)["signal"] == 9)


async def test_the_cursor_stays_on_its_job_when_rows_move(lab, screen):
    fill(lab)
    async with screen() as ui:
        table = ui.app.view.table
        await ui.press("G", "t")
        await ui.until(lambda: table.rows == [1, 2, 5, 3, 4])
        await ui.press("-", "[", "]")
        await ui.sees("priority of job 5 to 0")
        lab.run("priority", 9, 4)
        await ui.until(lambda: table.rows == [1, 2, 4, 3, 5])
        await ui.press("h")
        await ui.sees("held job 5")
        await ui.press("h")
        await ui.sees("released job 5")


async def test_a_question_keeps_its_job_whatever_happens_meanwhile(lab, screen):
    fill(lab, waiting=1)
    async with screen() as ui:
        await ui.press("c")
        lab.run("cancel", 1)
        await ui.until(lambda: lab.job(3)["state"] == "running")
        await ui.press("y")
        await ui.sees("job 1 has ended (cancelled)")
        assert lab.states() == ["cancelled", "running", "running"]


async def test_marks_filter_and_bulk_actions(lab, screen):
    fill(lab)
    async with screen() as ui:
        await ui.type("/state:zzz")
        await ui.sees("unknown state")
        await ui.press("ctrl+u", *"state:q", "enter", "ctrl+a", "c")
        await ui.sees("Cancel 3 jobs?", "3 queued")
        await ui.press("y")
        await ui.sees("No job matches")
        await ui.press("escape", "G", "space", "k", "space", "r")
        await ui.sees("requeued 2 jobs (3-4)")
        await ui.until(lambda: ui.app.view.table.rows[-1] == 5)
        await ui.press("G", "x", "y")
        await ui.sees("removed job 5")
        await ui.press("g", "r")
        await ui.sees("Requeue job 1?")
        await ui.press("y")
        await ui.until(lambda: lab.job(1)["attempt"] == 2)


async def test_refusals_give_their_reason_and_pause_shows(lab, screen):
    async with screen() as ui:
        for key, reason in {"c": "no job to act on", "w": "no sweep yet", "d": "no job to show"}.items():
            await ui.press(key)
            await ui.sees(reason)
        fill(lab, waiting=0)
        await ui.sees("running   first", "running   second")  # in the table, and not only on a GPU's card
        for key, reason in {
            "h": "only queued jobs",
            "e": "only waiting jobs",
            "x": "only ended jobs",
        }.items():
            await ui.press(key)
            await ui.sees(reason)
        await ui.press("p")
        await ui.sees("PAUSED")
        await ui.press("p")
        await ui.sees_no("PAUSED")


async def test_choosing_and_disabling_a_gpu(lab, screen):
    fill(lab, waiting=1)
    async with screen() as ui:
        await ui.sees("needs 1 whole GPU")
        await ui.press("shift+tab", "right")
        assert ui.app.view.table.rows == [2]
        await ui.press("x")
        await ui.sees("GPU 1 disabled")
        assert [gpu["enabled"] for gpu in lab.json("gpus")] == [True, False]
        await ui.press("escape")
        assert ui.app.view.table.rows == [1, 2, 3]


async def test_sorting_folding_and_the_sweep_view(lab, screen):
    command = f"echo loss={{x}} acc={{x}}; {lab.until('go')}"
    lab.run("add", "--name", "tune", "--gpus", 0, "--matrix", "x=3,1,nan,2", "--metric", "loss", command)
    lab.add("--name", "alone", "--hold", "true")
    async with screen() as ui:
        table = ui.app.view.table
        await ui.press("s", "S")
        assert table.rows == [5, 4, 3, 2, 1]
        await ui.press("s")
        assert table.rows[0] == 5
        await ui.press("z", "c")
        await ui.sees("Cancel 4 jobs?")
        await ui.press("n", "w")
        board = ui.app.view.board
        await ui.until(lambda: board.rows == [2, 4, 1, 3], "the ranking")
        await ui.press("m")
        await ui.sees("highest acc first")
        assert board.rows == [1, 4, 2, 3]
        await ui.press("g", "j", "j", "M", "c", "y")
        await ui.until(lambda: lab.states() == ["running", "cancelled", "cancelled", "running", "held"])
        await ui.press("d")
        await ui.sees("loss=1")
        await ui.press("escape", "escape")
        await ui.sees("▸ sweep")


async def test_the_mouse(lab, screen):
    fill(lab)
    async with screen() as ui:
        table = ui.app.view.table
        await ui.click("w1")
        await ui.until(lambda: table.cursor == 4)
        await ui.click("h hold")
        await ui.sees("held job 4")
        await ui.click("NAME")
        await ui.sees("by name")
        await ui.click("1 Simulated")
        await ui.until(lambda: table.rows == [2])
        await ui.click("running   second", times=2)
        await ui.sees_no("Jobs")


async def test_help_and_palette_come_from_the_actions(lab, screen):
    async with screen(size=(160, 45)) as ui:
        await ui.press("?")
        assert [action.title for action in keys.ALL if action.title not in ui.text] == []
        await ui.press("escape", "ctrl+p", *"theme", "enter")
        await ui.sees("light theme")
    async with screen() as ui:
        assert ui.app.palette.theme == "light"


async def test_hostile_text_stays_text(lab, screen):
    name = "[/] [b]x\x1b[2J\udcff%_"
    lab.reaches(lab.add("--name", name, r"printf '[/]\033c\377end'"))
    lab.run("add", "--name", name, "--matrix", "k=[/],\udcfe", "echo {k} loss=1")
    lab.run("wait")
    async with screen() as ui:
        await ui.press("G")
        await ui.sees("[/] [b]x\\x1b[2J\\udcff%_", "[/]\ufffdend")
        for key in "dlwx":
            await ui.press(key)
            assert "\x1b" not in ui.text and "[b]x" in ui.text
            await ui.press("escape")
        await ui.type("/x%b")
        await ui.sees("No job matches")


async def test_a_long_queue_is_read_in_the_background(lab, screen):
    lab.run("add", "--hold", "--name", "many", "--matrix", "n=1..5000", "true {n}")
    async with screen() as ui:
        await ui.sees("1/5,000")
        await ui.press("G")
        await ui.sees("n=5000")
        await ui.type("/n=499")
        await ui.sees("/11 ")
        await ui.press("enter", "w")
        await ui.sees("a cell is", "/5,000")


async def test_an_idle_screen_notices_the_settings(lab, screen):
    async with screen() as ui:
        lab.settings("simulat: 3x24G")
        await ui.sees("'simulat'")
        lab.settings("simulate: 3x24G")
        await ui.sees("2 Simulated")
        await ui.sees_no("'simulat'")


async def test_a_requeue_that_is_in_vain_says_why(lab, screen):
    lab.add("--after", lab.add("false"), "--name", "second", "true")
    lab.reaches(2, "skipped")
    async with screen() as ui:
        await ui.press("/", *"second", "enter", "r")
        await ui.sees("still skipped, for want of another job")


async def test_older_code_is_shown_and_a_key_gives_todays(lab, screen):
    job = lab.add("--hold", "python", lab.write("t.py", "print('old')"))
    async with screen() as ui:
        await ui.sees("held")
        lab.write("t.py", "print('newer')")
        await ui.sees("older code")
        await ui.press("R")
        await ui.sees("gave today's code to job 1")
        await ui.until(lambda: "older code" not in ui.text)
        lab.run("release", job)
        await ui.sees("newer")


async def test_tags_and_notes(lab, screen):
    fill(lab)
    async with screen() as ui:
        await ui.press("#", *"keep", "enter")
        await ui.sees("tagged job 1")
        await ui.press("=", *"[b]", "enter")
        await ui.sees("#keep; [b]")
        await ui.press("/", *"tag:keep", "enter")
        await ui.until(lambda: ui.app.view.table.rows == [1])
        await ui.press("#", *"keep", "enter")
        await ui.until(lambda: (lab.job(1)["tags"], lab.job(1)["note"]) == ([], "[b]"))


async def test_the_sweep_view_copies_its_table(lab, screen):
    lab.run("add", "--wait", "--metric", "loss", "--matrix", "x=2,1", "echo loss=0.{x}")
    async with screen() as ui:
        await ui.press("w", "y")
        await ui.sees("copied the table as Markdown")
        assert ui.app.clipboard == lab.run("results", "--format", "markdown").stdout
        await ui.press("Y")
        await ui.sees("copied the table as LaTeX")
        assert ui.app.clipboard == lab.run("results", "--format", "latex").stdout


async def test_the_sweep_view_says_why_trials_of_several_runs_have_no_score(lab, screen):
    command = "for n in 1 2 1 2; do echo epoch $n loss=$((9 - n * n)).{x}; done"
    lab.run("add", "--wait", "--metric", "loss", "--matrix", "x=2,1", command)
    async with screen() as ui:
        await ui.press("w")
        await ui.sees("its trials hold several runs")
        await ui.press("b")
        await ui.sees("best 5.1")
