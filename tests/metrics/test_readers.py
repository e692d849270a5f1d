"""Each format, whole, growing and damaged."""

import random
from types import SimpleNamespace

import pytest

from gputui.metrics.curves import Curves
from gputui.metrics.files.finder import _writer_of, kind_of
from gputui.metrics.files.reading import MetricFiles
from gputui.metrics.pointfile import PointReader, PointWriter
from tests.metrics.writers import Events, run_file, scalar


class Reading:
    def __init__(self, folder):
        self.folder = folder
        self.alone = True
        self._points = PointWriter(str(folder / "points"))
        self._finder = SimpleNamespace(files={}, given=set(), troubles=[], earlier={})
        self._finder.is_only_writer = lambda _: self.alone
        self._finder.writer_of = lambda path: (_writer_of(path)[2] or 0, 0)
        self.files = MetricFiles(self._finder, Curves(self._points), [])

    def write(self, name, data, mode="wb", given=False):
        with open(self.folder / name, mode) as file:
            file.write(data.encode() if isinstance(data, str) else data)
        self._finder.given.update([str(self.folder / name)] * given)
        return self.of(self.folder / name)

    def of(self, *paths):
        self._finder.files.update({str(path): kind_of(str(path).rpartition("/")[2]) for path in paths})
        self.files.read(60)
        self._points.flush()
        by_name = PointReader(str(self.folder / "points")).read()
        return {name: list(zip(one.steps, one.values, strict=True)) for name, one in by_name.items()}


@pytest.fixture
def reading(tmp_path):
    return Reading(tmp_path)


POINTS = [(step, step / 4) for step in range(0, 6000, 2)]
FILES = {
    "events.out.tfevents.1.host": b"".join(scalar("loss", *point) for point in POINTS),
    "run-a.wandb": run_file(
        {"loss": loss, "_step": step, "text": "x" * (step % 99)} for step, loss in POINTS
    ),
    "metrics.csv": ("loss,step\r\n" + "".join(f"{loss},{step}\r\n" for step, loss in POINTS)).encode(),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.every_python
def test_a_half_written_record_waits_for_its_rest(reading, name):
    data, chance, start = FILES[name], random.Random(1), 0
    while start < len(data):
        end = start + chance.choice([1, 5, 40, 9000])
        seen, start = reading.write(name, data[start:end], "ab").get("loss", []), end
        assert seen == POINTS[: len(seen)] and not reading.files.troubles()
    assert seen == POINTS


@pytest.mark.parametrize("name", list(FILES)[:2])
@pytest.mark.parametrize("seed", range(12))
def test_damage_costs_a_warning_and_gives_no_wrong_point(reading, name, seed):
    data, chance = bytearray(FILES[name]), random.Random(seed)
    place = chance.randrange(100, len(data) - 40_000)
    data[place : place + (1 if seed % 2 else 500)] = [data[place] ^ 16] if seed % 2 else bytes(500)
    seen = reading.write(name, data)["loss"]
    assert set(seen) < set(POINTS)
    assert "damaged" in reading.files.troubles()[0]
    assert (seen[-1] != POINTS[-1]) == bool(reading.files.unread_sources())


@pytest.mark.parametrize("name", FILES)
def test_another_kind_of_file_gives_nothing(reading, name):
    assert reading.write(name, random.Random(0).randbytes(100_000)) == {}


def test_one_tag_in_two_folders_is_two_metrics(reading, tmp_path):
    train, validation = (Events(tmp_path / name) for name in ("run_train", "validation"))
    assert reading.of(train.add("loss", 1, 4).add("lr", 1, 8).path) == {"loss": [(1, 4)], "lr": [(1, 8)]}
    validation.add("loss", 1, 5)
    train.add("loss", 2, 3)
    expected = {"train/loss": [(1, 4), (2, 3)], "validation/loss": [(1, 5)], "lr": [(1, 8)]}
    assert reading.of(validation.path) == expected


def test_a_later_phase_carries_on_and_a_restart_from_a_checkpoint_goes_back(reading, tmp_path):
    first = (
        Events(tmp_path / "version_0", at=1).add("loss", 1, 9, 2).add("loss", 2, 8, 3).add("loss", 3, 7, 4)
    )
    again = Events(tmp_path / "version_0", pid=lambda: 1, at=5).add("loss", 2, 6, 6)
    second = (
        Events(tmp_path / "version_1", at=7).add("loss", 3, 5, 8).add("hp_metric", 0, -1).add("epoch", 3, 1)
    )
    assert reading.of(first.path, again.path, second.path) == {"loss": [(1, 9), (2, 6), (3, 5)]}


def test_values_that_were_given_no_step_are_all_kept(reading, tmp_path):
    assert reading.of(Events(tmp_path).add("loss", 0, 2).add("loss", 0, 1).path) == {"loss": [(1, 2), (2, 1)]}


@pytest.mark.parametrize(
    ("rows", "steps"),
    [
        ([{}, {}, {}], [0, 1, 2]),
        ([{"trainer/global_step": step, "epoch": 0} for step in (49, 99, 149)], [49, 99, 149]),
        ([{"epoch": epoch} for epoch in (1, 2, 3)], [1, 2, 3]),
        ([{"epoch": epoch} for epoch in (1, 1, 2)], [0, 1, 2]),
        ([{"epoch": epoch, "_step": epoch * 100} for epoch in (0, 1, 2)], [0, 100, 200]),
    ],
)
@pytest.mark.every_python
def test_wandbs_step_is_the_jobs_own_where_it_has_one(reading, rows, steps):
    media = {"picture|_type": "image-file", "picture|width": 3, "flag": True, "old": {"inner": {"x": 1}}}
    seen = reading.write("run-a.wandb", run_file({**row, **media, "val|acc": 0.5} for row in rows))
    assert seen == {"val.acc": [(step, 0.5) for step in steps], "old.inner.x": [(step, 1) for step in steps]}


def test_a_table_that_gains_a_column_is_not_read_twice(reading):
    reading.write("metrics.csv", "epoch,loss,step\n0,4,10\n")
    assert reading.write("metrics.csv", "acc,epoch,loss,step\n") == {"loss": [(10, 4)]}
    seen = reading.write("metrics.csv", "acc,epoch,loss,step\n,0,4,10\n0.5,0,,10\n,1,3,20\n")
    assert seen == {"loss": [(10, 4), (20, 3)], "acc": [(10, 0.5)]}


@pytest.mark.parametrize("later", ["loss,step\n4,10\n3,20\n7,10\n", "loss,step\n7,10\n6,20\n5,30\n"])
def test_a_table_that_another_job_takes_over_is_dropped(reading, later):
    reading.write("metrics.csv", "loss,step\n4,10\n3,20\n")
    reading.alone = False
    assert reading.write("metrics.csv", later) == {"loss": [(10, 4), (20, 3)]}
    assert reading.files.troubles() == ["metrics.csv was written to by another run too"]


def test_a_named_table_as_other_programs_save_it(reading):
    text = '\ufeff      Epoch,"val/box, loss",note\r\n          1,    0.5,fine\r\n\r\n'
    assert reading.write("results.csv", text, given=True) == {"val/box, loss": [(1, 0.5)]}
    reading.write("other.csv", "epoch;loss\n1;0,5\n", given=True)
    assert reading.files.troubles() == ["other.csv is not UTF-8 with commas between its columns"]


def test_a_second_writer_in_the_folder_erases_nothing(reading):
    first = Events(reading.folder, pid=lambda: 1, at=1).add("loss", 1, 9, 2).add("loss", 2, 8, 3)
    second = Events(reading.folder, pid=lambda: 2, at=4).add("loss", 1, 7, 5).add("loss", 2, 6, 6)
    assert reading.of(first.path, second.path) == {"loss": [(1, 9), (2, 8), (3, 7), (4, 6)]}


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_writers_at_once_the_first_rank_speaks(reading, order):
    paths = [
        Events(reading.folder, pid=lambda pid=pid: pid, at=1)
        .add("loss", 1, pid, 2)
        .add("loss", 2, pid, 3)
        .path
        for pid in (5, 6)
    ]
    assert reading.of(*paths[::order]) == {"loss": [(1, 5), (2, 5)], "rank1/loss": [(1, 6), (2, 6)]}


def test_the_last_row_needs_no_newline_once_its_writer_has_gone(reading):
    assert reading.write("a.csv", "step,loss\n1,4\n2,3", given=True) == {"loss": [(1, 4)]}
    reading.files.end()
    assert reading.of() == {"loss": [(1, 4), (2, 3)]}
