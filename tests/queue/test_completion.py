"""Tab, pressed in the real shells."""

import shutil

import pytest

from tests.lab import eventually
from tests.queue.helpers import PYTHON, Terminal

SHELLS = {
    "bash": (["bash", "--norc", "-i"], 'eval "$(gputui completion bash)"'),
    "zsh": (["zsh", "-f", "-i"], 'autoload compinit; compinit -u -D; eval "$(gputui completion zsh)"'),
}
# What is typed before Tab, and the words that the command then gets.
LINES = {
    "requ": "requeue",
    "add --gpu-m": "add|--gpu-memory",
    "ls --state fa": "ls|--state|failed",
    "cancel my": "cancel|my job",
    "submit swe": "submit|sweep.yaml",
}


@pytest.fixture
def shell_lab(lab):
    """Its `gputui` completes as ours does; any other call is only written down."""
    lab.add("--hold", "--name", "my job", "true")
    lab.write("sweep.yaml", "")
    program = lab.folder / "bin/gputui"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\n[ "$1" = completion ] && exec {PYTHON} -m gputui "$@"\nIFS="|"; echo "$*" >> called\n'
    )
    program.chmod(0o755)
    lab.env.update(PATH=f"{program.parent}:{lab.env['PATH']}", HOME=str(lab.folder), TERM="xterm", PS1="> ")
    return lab


def need(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_verbs_flags_states_names_and_files(shell_lab, shell):
    need(shell)
    program, setup = SHELLS[shell]
    terminal = Terminal(shell_lab, program=program)
    terminal.type(f"{setup}; PS1=ready$((1 + 1))\n")
    for line in LINES:
        terminal.shows("ready2")
        terminal.text = ""
        terminal.type(f"gputui {line}\t\n")
        eventually(lambda line=line: shell_lab.read("called").count("\n") > list(LINES).index(line))
    terminal.close()
    assert shell_lab.read("called").splitlines() == list(LINES.values())


def test_fish_offers_the_same(shell_lab):
    need("fish")
    script = 'gputui completion fish | source; for line in $argv; complete -C "gputui $line"; end'
    offered = shell_lab.start("--no-config", "-c", script, *LINES, program=["fish"]).communicate()[0]
    expected = [words.rpartition("|")[2] for words in LINES.values()]
    assert [line.partition("\t")[0] for line in offered.splitlines()] == expected
