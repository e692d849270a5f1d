"""W&B's run files: protobuf records, cut into pieces that do not cross a block, as in LevelDB's log."""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO

from google.protobuf.message import DecodeError

from gputui.metrics.curves import COARSE, EXACT, MOST_METRICS, WANDB, WANDB_SUMMARY, Curves
from gputui.metrics.files.config import take_setting
from gputui.metrics.files.counts import Counts
from gputui.metrics.files.growing import COUNTERS, SLICE, GrowingFile, epoch_among, fold_among, step_among
from gputui.metrics.files.protos import Record

if TYPE_CHECKING:
    from gputui.model.report import Declared, Summary

_MAGIC = b":W&B\xe1\xbe\x00"
_BLOCK = 32768
_HEAD = struct.Struct("<IHB")  # checksum, length, kind
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_SUMMARIES: tuple[Summary, ...] = ("min", "max", "mean", "best", "last")
_MAXIMISE = 2
_LARGEST = 16 << 20


def _name_of(item: Any) -> str:
    return bytes(item.key or b".".join(item.nested_key)).decode(errors="replace")


def _numbers(items: Iterable[Any]) -> dict[str, float]:
    """Leave out the insides of pictures, tables and histograms. Join nested names as W&B does."""
    numbers, media = {}, []
    for item in items:
        name = _name_of(item)
        try:
            numbers[name] = float(item.value_json)
        except ValueError:
            if name.endswith("._type"):
                media.append(name.removesuffix("_type"))
            elif item.value_json.startswith(b"{") and b'"_type"' not in item.value_json:
                numbers.update(_nested(name, item.value_json))
    return {name: value for name, value in numbers.items() if not name.startswith(tuple(media))}


def _nested(name: str, text: bytes) -> dict[str, float]:
    """Older releases of W&B keep a dict as one value."""
    try:
        pending, numbers = [(name, json.loads(text, parse_int=float))], {}
    except (ValueError, RecursionError):
        return {}
    for path, value in pending:
        if isinstance(value, dict):
            pending += [(f"{path}.{key}", inner) for key, inner in value.items()]
        elif isinstance(value, float):
            numbers[path] = value
    return numbers


class RunFile(GrowingFile):
    def __init__(self, path: str, curves: Curves, counts: Counts, number: int, rank: int) -> None:
        """A job's runs share the `counts`, so that one with a later `number` carries the curves on."""
        super().__init__(path)
        self._curves, self._counts, self._number = curves, counts, number
        self._prefix = f"rank{rank}/" if rank else ""
        self._pieces: bytearray | None = None
        self._rows = 0
        self._definitions: dict[str, Declared] = {}
        self._seen: set[str] = set()
        self._fold: float | None = None  # as it was last logged
        # A metric goes by epochs unless its first two rows share one. Until then, this has its first row.
        self._first_rows: dict[str, tuple[float, int, float, float | None]] = {}
        self._by_epoch: dict[str, bool] = {}

    def _read_from(self, file: BinaryIO, size: int) -> bool:
        if not self.offset:
            if size < len(_MAGIC):
                return False
            if file.read(len(_MAGIC)) != _MAGIC:
                self._stick("is of a format that gputui does not know")
                return False
            self.offset = len(_MAGIC)
        until = self.offset + SLICE
        while self.offset < until:
            room = _BLOCK - self.offset % _BLOCK
            if room < _HEAD.size:
                self.offset += room
                continue
            file.seek(self.offset)
            if len(head := file.read(_HEAD.size)) < _HEAD.size:
                return False
            checksum, length, kind = _HEAD.unpack(head)
            fits, data = _HEAD.size + length <= room, file.read(length)
            if fits and len(data) < length:
                return False
            if fits and checksum == zlib.crc32(data, zlib.crc32(head[-1:])):
                self._unstick()
                self._take_piece(kind, data)
                self.offset += _HEAD.size + length
            elif self.offset + room < size:
                self._unstick()
                self.trouble, self._pieces = "has a damaged block", None
                self.offset += room
            else:
                self._stick(f"is damaged from byte {self.offset:,} on")
                return False
        return True

    def _take_piece(self, kind: int, data: bytes) -> None:
        if kind in (_WHOLE, _FIRST):
            self._pieces = bytearray()
        if self._pieces is None or len(self._pieces) > _LARGEST:
            self._pieces = None
            return
        self._pieces += data
        if kind in (_WHOLE, _LAST):
            whole, self._pieces = bytes(self._pieces), None
            try:
                self._take_record(Record.FromString(whole))
            except DecodeError:
                self.trouble = "has a damaged record"

    def _take_record(self, record: Any) -> None:
        if record.HasField("history"):
            numbers = _numbers(record.history.item)
            own = (
                record.history.step.num
                if record.history.HasField("step")
                else numbers.get("_step", self._rows)
            )
            self._take_row(numbers, int(own))
            self._rows += 1
        elif record.HasField("summary"):  # those with a key were set by the script, as in `run.summary[…] =`
            values = self._metrics(_numbers(item for item in record.summary.update if item.key))
            self._curves.record(values, WANDB_SUMMARY, lap=self._number)
            for name in list(values)[:MOST_METRICS]:
                self._curves.summaries.setdefault(name, {})[self.path] = values[name]
        elif record.HasField("metric"):
            self._take_definition(record.metric)
        for item in (*record.run.config.update, *record.config.update):
            if not _name_of(item).startswith("_wandb"):
                with suppress(ValueError, RecursionError):
                    take_setting(self.config, _name_of(item), json.loads(item.value_json))

    def _take_definition(self, definition: Any) -> None:
        """Take what a call like `run.define_metric("val_acc", summary="max")` has declared."""
        said: Declared = {"maximise": definition.goal == _MAXIMISE} if definition.goal else {}
        if len(summaries := [kind for kind in _SUMMARIES if getattr(definition.summary, kind)]) == 1:
            said["summary"] = summaries[0]
        if said and len(self._definitions) < MOST_METRICS:
            self._definitions[(definition.name or definition.glob_name).decode(errors="replace")] = said
            for name in self._seen:
                self._declare(name)

    def _declare(self, name: str) -> None:
        logged = name.removeprefix(self._prefix)
        for pattern, said in self._definitions.items():
            if logged == pattern or (pattern.endswith("*") and logged.startswith(pattern[:-1])):
                self._curves.declared.setdefault(name, {}).update(said)

    def _take_row(self, numbers: dict[str, float], own_step: int) -> None:
        """W&B's own step counts the calls of `log`, unless the script gave one."""
        named, epoch, at = step_among(numbers), epoch_among(numbers), numbers.get("_timestamp")
        self._fold = fold if (fold := fold_among(numbers)) is not None else self._fold
        if named is not None and any(name.endswith("train_runtime") for name in numbers):
            self._curves.end_training(WANDB, named)
        for name, value in self._metrics(numbers).items():
            if named is not None:
                self._record(name, named, value, at, epoch=epoch)
            elif epoch is not None and self._goes_by_epochs(name, (epoch, own_step, value, at)):
                self._record(name, epoch, value, at, in_epochs=True)
            else:
                self._record(name, own_step, value, at)
                if (latest := self._curves.by_name.get(name)) and latest.source == WANDB:
                    latest.is_a_count = own_step == self._rows

    def _goes_by_epochs(self, name: str, row: tuple[float, int, float, float | None]) -> bool:
        epoch, own_step = row[:2]
        if name in self._by_epoch:
            return self._by_epoch[name]
        if name not in self._first_rows and own_step == self._rows:
            self._first_rows[name] = row
            return True
        first = self._first_rows.pop(name, None)
        self._by_epoch[name] = first is not None and first[0] != epoch and own_step == self._rows
        if first and not self._by_epoch[name]:
            self._curves.forget(name, WANDB)
            del self._counts.by_name[name]
            self._record(name, *first[1:])
        return self._by_epoch[name]

    def _record(
        self,
        name: str,
        step: float,
        value: float,
        at: float | None,
        in_epochs: bool = False,
        epoch: float | None = None,
    ) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._declare(name)
        self._curves.summaries.get(name, {}).pop(self.path, None)
        own, lap = self._counts.place(name, step, self, epoch)
        self._curves.record({name: value}, WANDB, own, COARSE if in_epochs else EXACT, at, lap, self._fold)
        self._curves.note_unit([name], WANDB, in_epochs)

    def _metrics(self, numbers: dict[str, float]) -> dict[str, float]:
        names = (name for name in numbers if name[:1] != "_" and name not in COUNTERS)
        return {self._prefix + name: numbers[name] for name in names}
