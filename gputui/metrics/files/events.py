"""TensorBoard's event files. A record is a length, a checksum of that, an event, and a checksum of that."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import google_crc32c
from google.protobuf.message import DecodeError

from gputui.metrics.curves import COARSE, EVENTS, EXACT, Curves
from gputui.metrics.files.config import take_setting
from gputui.metrics.files.counts import Counts
from gputui.metrics.files.growing import COUNTERS, SLICE, GrowingFile
from gputui.metrics.files.protos import Event, Hyperparameters

_HEAD, _TAIL = struct.Struct("<QI"), struct.Struct("<I")
_LARGEST_WITH_SCALARS = 4 << 20  # a larger record is a picture or a graph
# By TensorFlow's number for the type: its layout, and the field that holds it otherwise.
_NUMBERS = {1: ("<f", "float_val"), 2: ("<d", "double_val"), 3: ("<i", "int_val"), 9: ("<q", "int64_val")}
_AT_ONCE = 0.25  # seconds
_SPLITS = ("train", "training", "val", "valid", "validation", "eval", "evaluation", "test", "dev")


def masked_crc(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    is_scalar = not tensor.tensor_shape and value.metadata.plugin_data.plugin_name in (b"scalars", b"")
    if not is_scalar or tensor.dtype not in _NUMBERS:
        return None
    layout, field = _NUMBERS[tensor.dtype]
    content = tensor.tensor_content
    numbers = (
        struct.unpack(layout, content) if len(content) == struct.calcsize(layout) else getattr(tensor, field)
    )
    return float(numbers[0]) if len(numbers) == 1 else None


class EventFile(GrowingFile):
    def __init__(
        self, path: str, pid: int, rank: int, take: Callable[[EventFile, str, int, float, float], None]
    ) -> None:
        """`take` is given this file, and each scalar's tag, step, value and time."""
        super().__init__(path)
        self.folder = os.path.dirname(path)
        self.began = 0.0
        self.pid, self.rank = pid, rank  # of its writer; each is 0 where it is unknown
        self.hyperparameters_at: float | None = None
        self._take = take

    def _read_from(self, file: BinaryIO, size: int) -> bool:
        if size < self.offset:
            self._stick("was cut short or overwritten")
            return False
        until = self.offset + SLICE
        file.seek(self.offset)
        while self.offset < until:
            if len(head := file.read(_HEAD.size)) < _HEAD.size:
                return False
            length, checksum = _HEAD.unpack(head)
            if checksum != masked_crc(head[:8]):
                self._stick(f"is damaged from byte {self.offset:,} on")
                return False
            self._unstick()
            end = self.offset + _HEAD.size + length + _TAIL.size
            if end > size:
                return False
            if length > _LARGEST_WITH_SCALARS:
                file.seek(end)
            elif _TAIL.pack(masked_crc(data := file.read(length))) == file.read(_TAIL.size):
                self._read_event(data)
            elif end == size:
                self._stick("has a damaged last record")
                return False
            else:
                self.trouble = "has a damaged record"
            self.offset = end
        return True

    def _read_event(self, data: bytes) -> None:
        try:
            event = Event.FromString(data)
        except DecodeError:
            self.trouble = "has a damaged record"
            return
        self.began = self.began or event.wall_time
        for value in event.summary.value:
            if (number := _scalar(value)) is not None:
                self._take(self, value.tag.decode(errors="replace"), event.step, number, event.wall_time)
            elif value.tag.startswith(b"_hparams_/"):
                self.hyperparameters_at = self.hyperparameters_at or event.wall_time
                with suppress(DecodeError):
                    self._take_hyperparameters(Hyperparameters.FromString(value.metadata.plugin_data.content))

    def _take_hyperparameters(self, logged: Any) -> None:
        for entry in logged.session_start_info.hparams:
            for _, value in entry.value.ListFields():
                value = value.decode(errors="replace") if isinstance(value, bytes) else value
                take_setting(self.config, entry.key.decode(errors="replace"), value)


class _Track:
    """Where one name's points come from."""

    __slots__ = ("file", "last_at", "zeros")

    def __init__(self, file: EventFile) -> None:
        self.file, self.last_at = file, 0.0
        self.zeros: int | None = 0  # how many points it has had, while all of them were at step 0


class EventNames:
    """A metric is named by its tag. Where several folders log one tag at once, each adds its own name.

    What is learned may change the meaning of earlier points. The files are then read again.
    """

    def __init__(self, curves: Curves) -> None:
        self._curves = curves
        self._files: list[EventFile] = []
        self._tracks: dict[str, _Track] = {}
        self._counts = Counts()
        self._clashes: dict[str, dict[str, str]] = {}  # for such a tag, each folder's name for it
        self._has_steps: dict[str, bool] = {}  # by name, where step 0 has come twice
        self._suspects: set[EventFile] = set()  # they have what would be a placeholder beside hyperparameters
        self._must_reread = False

    def open(self, path: str, pid: int, rank: int) -> EventFile:
        self._files.append(EventFile(path, pid, rank, self._take))
        return self._files[-1]

    def reread_if_renamed(self) -> bool:
        if not self._must_reread and not any(file.hyperparameters_at for file in self._suspects):
            return False
        for name in self._tracks:
            self._curves.forget(name, EVENTS)
        for file in self._files:
            file.offset = 0
        self._tracks, self._counts, self._suspects, self._must_reread = {}, Counts(), set(), False
        return True

    def _take(self, file: EventFile, tag: str, step: int, value: float, at: float) -> None:
        if tag in COUNTERS or (not step and value in (0, -1) and self._is_placeholder(file, tag, at)):
            return
        # A printed metric must not give its name up to one that is about to be renamed.
        is_printed = tag in self._curves.by_name and tag not in self._tracks and tag not in self._clashes
        if is_printed and (root := _root_of_scalars(file, tag)):
            folders = {each.folder for each in self._files if _root_of_scalars(each, tag) == root}
            if len(folders) > 1:
                self._clashes[tag] = {root: tag}
        name = tag if tag not in self._clashes or file.rank else self._name_in(file, tag)
        name = f"rank{file.rank}/{name}" if file.rank else name
        track = self._tracks.get(name) or self._tracks.setdefault(name, _Track(file))
        is_new_writer = track.file is not file
        if is_new_writer and (
            self._was_held_back(file, at, track.file) or not self._carries_on(track, file, tag)
        ):
            self._must_reread = True
            return
        track.file, track.last_at = file, at
        self._note_zeros(name, track, step, is_new_writer)
        if tag.endswith("train_runtime"):
            self._curves.end_training(EVENTS, step)
        own, lap = self._counts.place(name, step, file)
        self._curves.origin = file.path
        self._curves.record(
            {name: value},
            EVENTS,
            own if self._has_steps.get(name, True) else None,
            EXACT if step else COARSE,
            at,
            lap,
        )
        if tag.startswith("epoch_") and _label(file):  # as Keras names them
            self._curves.note_unit([name], EVENTS, in_epochs=True)

    def _is_placeholder(self, file: EventFile, tag: str, at: float) -> bool:
        """`log_hyperparams` must be given some value for each metric that is to be listed with them."""
        if tag in self._tracks and self._tracks[tag].file is file:
            return False
        if file.hyperparameters_at is None:
            self._suspects.add(file)
        is_beside = file.hyperparameters_at is not None and abs(at - file.hyperparameters_at) < _AT_ONCE
        return is_beside or tag == "hp_metric"

    def _note_zeros(self, name: str, track: _Track, step: int, is_new_writer: bool) -> None:
        """A script that gives no step has all its values at step 0."""
        if step and track.zeros is not None:
            track.zeros = None
            self._must_reread |= self._has_steps.get(name) is False
            self._has_steps[name] = True
        elif track.zeros is not None:
            track.zeros = 1 if is_new_writer else track.zeros + 1
            if track.zeros > 1 and name not in self._has_steps:
                self._has_steps[name], self._must_reread = False, True

    def _was_held_back(self, file: EventFile, at: float, other: EventFile) -> bool:
        """A writer that is never closed may write its last points long after the next one has begun."""
        return at < other.began and self._files.index(file) < self._files.index(other)

    def _carries_on(self, track: _Track, file: EventFile, tag: str) -> bool:
        """Tell whether this writer goes on with the other's curve.

        If not, one of them is given another name.
        """
        other, is_later = track.file, file.began > track.last_at
        if file.rank or (other.folder == file.folder and (is_later or file.pid == other.pid or not file.pid)):
            return True
        if other.folder == file.folder:  # ranks that no variable told apart were started in order
            writers = sorted({each.pid for each in self._files if each.folder == file.folder})
            for each in self._files:
                if each.pid == max(file.pid, other.pid):
                    each.rank = writers.index(each.pid)
            return False
        if is_later and not (_label(file) or _is_below(file, other) or _root_of_scalars(file, tag)):
            return True
        self._clashes[tag] = {}
        outer, inner = sorted((other, file), key=lambda file: len(file.folder))
        if _is_below(inner, outer):
            self._clashes[tag][outer.folder] = tag
        return False

    def _name_in(self, file: EventFile, tag: str) -> str:
        names = self._clashes[tag]
        if file.folder not in names:
            parent, own = os.path.split(file.folder)
            prefixes = (_label(file) or own, f"{os.path.basename(parent)}/{own}", file.folder)
            names[file.folder] = next(name for p in prefixes if (name := f"{p}/{tag}") not in names.values())
        return names[file.folder]


def _root_of_scalars(file: EventFile, tag: str) -> str | None:
    """Return the folder of the writer whose `add_scalars` has made this file, if it has."""
    parent, own = os.path.split(file.folder)  # PyTorch's is `acc_top1`, and tensorboardX's `acc/top1`
    if own.startswith(f"{tag.replace('/', '_')}_"):
        return parent
    return parent.removesuffix(f"/{tag}") if parent.endswith(f"/{tag}") else None


def _is_below(file: EventFile, other: EventFile) -> bool:
    return file.folder.startswith(f"{other.folder}/")


def _label(file: EventFile) -> str | None:
    """Name it like Keras's folder `validation`, or the `loss_val` of `add_scalars`."""
    own = os.path.basename(file.folder)
    word = own.replace("-", "_").rpartition("_")[2]
    if word.lower() in _SPLITS:
        return word
    return "hparams" if file.hyperparameters_at and own.replace(".", "").isdecimal() else None
