"""What a host sends is fitted to the type that is expected, stays text, and is bounded."""

import dataclasses
import hashlib
import json
import sys
import typing
import zlib

import pytest

from gputui.client.reading import Reader
from gputui.hosts import frames
from gputui.hosts.calls import hints_of
from gputui.hosts.reading import LabReader
from gputui.hosts.service import METHODS, Hello, Pulse
from gputui.hosts.shapes import Misfit, fitted
from gputui.hosts.terminal import Errand
from gputui.hosts.watching import ScreenReader
from gputui.model.overview import WaiterView
from gputui.model.records import Counts, Dependency


def described(shape):
    if isinstance(shape, type) and not typing.get_args(shape):
        is_record = dataclasses.is_dataclass(shape) or typing.is_typeddict(shape) or hasattr(shape, "_fields")
        return (
            {name: described(hint) for name, hint in hints_of(shape).items()} if is_record else shape.__name__
        )
    origin = typing.get_origin(shape)
    name = "Union" if "Union" in str(origin) else getattr(origin, "__name__", None) or str(origin or shape)
    return [name, *map(described, typing.get_args(shape))]


def test_the_wire_changes_only_with_its_version():
    """If this fails, raise `frames.VERSION`, and put both new figures here."""
    methods = {
        name: {key: described(hint) for key, hint in hints_of(method).items()}
        for name, method in METHODS.items()
    }
    text = json.dumps([methods, *map(described, (Hello, Pulse, Errand))])
    assert (frames.VERSION, hashlib.sha256(text.encode()).hexdigest()[:12]) == (5, "341bce7272fa")


def test_a_lab_can_be_read_in_every_way_that_front_ends_use():
    only_here = {
        "was_created_since",
        "check",
        "with_skipped_dependents",
        "sweep_id",
        "extensible",
        "design_of",
        "keyed_rows",
    }
    inherited = {name for name in vars(Reader) if name[0] != "_"} - {*vars(LabReader), *vars(ScreenReader)}
    assert inherited == only_here


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        ({"exploded": 1}, Counts),
        (["label", "yes", []], Dependency),
        (["label", True], Dependency),
        ({"user": "x"}, WaiterView),
        ("12", list[int]),
        (True, int),
        ("not base64!", bytes),
    ],
)
def test_what_does_not_fit_is_refused(value, shape):
    with pytest.raises(Misfit):
        fitted(value, shape, is_trusted=False)


def test_a_hosts_text_cannot_act_on_the_terminal():
    sent = {"user": "\x1b]52;c;x\x07\x9b", "jobs": 1, "more": "is dropped"}
    assert fitted(sent, WaiterView, is_trusted=False) == {"user": r"\x1b]52;c;x\x07\x9b", "jobs": 1}


def test_a_message_is_bounded(monkeypatch):
    monkeypatch.setattr(frames, "LARGEST", 1 << 20)
    with pytest.raises(frames.Garbled):
        frames.Unpacker().unpack(zlib.compress(b" " * (8 << 20)))
    with pytest.raises(frames.Garbled):
        frames.Unpacker().unpack(zlib.compress(b"[" * 100_000 + b"\n"))


@pytest.mark.parametrize("path", ["../../escaped", "/tmp/escaped", "link/escaped"])
def test_pull_writes_only_in_its_folder(lab, network, ada, path):
    ada.add("--wait", "true")
    network.program(
        ada,
        "bin/gputui",
        f"#!{sys.executable}\nfrom gputui.hosts import service\n"
        f"def files_in(self, folder: str): return [service.StoredFile({path!r}, 0, False, 0)]\n"
        "service.METHODS['Service.files_in'] = files_in\nfrom gputui.cli.main import run\nrun()\n",
    )
    (lab.work / "ada-1").mkdir()
    (lab.work / "ada-1/link").symlink_to(lab.folder)
    lab.run("pull", "ada:1", status=3)
    assert not (lab.folder / "escaped").exists()
