"""What to tell a user about a command at submission, rather than hours later. `gputui add` loads this."""

from __future__ import annotations

import os

from gputui.model import lazy_re as re
from gputui.model.options import Command, Options
from gputui.shell.programs import SHELLS, Step, follows_a_file, script_of, unwrapped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    Advice = tuple[str | None, str]  # the file and line, unless it is about the command itself; and the words

SELECTOR = "CUDA_VISIBLE_DEVICES"
_OPERATORS = ("&&", "||", "|", ";", ">", ">>", "2>&1", "&")
_BUILTINS = frozenset(
    """: . [ [[ alias bg break builtin case cd command compgen continue coproc declare dirs disown echo eval
    exec exit export false fg for function getopts hash jobs kill let local mapfile popd printf pushd pwd read
    readarray readonly return select set shift shopt source test times trap true type typeset ulimit umask
    unalias unset until wait while""".split()  # noqa: SIM905
)
_CHANGE_THE_PATH = (".", "source", "eval", "module", "ml", "spack", "pip", "make", "alias")
_LAUNCHERS = ("accelerate", "deepspeed", "docker", "podman", "torchrun")
_LAUNCHER_MODULES = {
    "torch.distributed.run": "torchrun",
    "torch.distributed.launch": "torchrun",
    "accelerate.commands.launch": "accelerate",
}
_OVERRIDES = "overrides the GPUs that the job is given"
_USE_ON = "remove it, and choose GPUs with --on"


def advise(
    command: Command, steps: list[Step], options: Options, environ: Mapping[str, str], find_programs: bool
) -> Iterator[Advice]:
    selects = options.get("device_env", SELECTOR) == SELECTOR
    if selects and SELECTOR in options.get("env", ()):
        yield None, f"{SELECTOR} in env is replaced by the GPUs that the job is given; choose them with --on"
    if isinstance(command, list) and (operators := [word for word in command[1:] if word in _OPERATORS]):
        yield (
            None,
            f"{operators[0]} is passed as an argument; for a shell line, put the whole command in quotes",
        )
    if isinstance(command, str) and "\xa0" in command:
        yield None, "it has a no-break space, as web pages have, at which a shell does not split words"
    if find_programs:
        in_shell = isinstance(command, str) or os.path.basename("".join(unwrapped(command, {})[:1])) in SHELLS
        yield from _missing_program(steps, environ, in_shell)
    yield from _about_activation(steps)
    for step in steps:
        selects = selects and not _consults_selector(step)
        found = [*_about_selector(step, selects), *_about_waiting(step)]
        if launcher := launcher_of(step):
            from gputui.jobfiles.launchers import about_launcher

            found += about_launcher(launcher, step, options, environ)
        yield from ((place_of(step), words) for words in found)
        yield from _about_python(step, selects)
    if any(step.command.background for step in steps):
        yield from _about_background(steps)


def place_of(step: Step) -> str | None:
    return step.file and f"{os.path.basename(step.file)}:{step.command.line}"


def launcher_of(step: Step) -> str | None:
    if step.program in _LAUNCHERS:
        return step.program
    return next((_LAUNCHER_MODULES[word] for word in step.words[2:4] if word in _LAUNCHER_MODULES), None)


def _about_activation(steps: list[Step]) -> Iterator[Advice]:
    for step in steps:
        if step.program in (".", "eval"):
            return
        if step.shell in ("sh", "dash") and step.words[1:2] == ["activate"] and "conda" in step.program:
            yield place_of(step), "`conda activate` does not work under sh; run the script with bash"


def _missing_program(steps: list[Step], environ: Mapping[str, str], in_shell: bool) -> Iterator[Advice]:
    """Up to the first command that may bring other programs. One that is tested for is not missed."""
    functions = {step.command.function for step in steps}
    may_be_made = False  # by an earlier program, such as a compiler
    for step in steps:
        words = step.command.words
        sets_path = "PATH" in step.variables or any(word.startswith("PATH=") for word in words)
        if sets_path or step.command.block in ("if", "case") or words[1:2] in (["-v"], ["run"]):
            return
        provided = (in_shell or step.file) and step.program in {*_BUILTINS, *functions, "srun"}
        provided = provided or (may_be_made and "/" in "".join(step.words[:1]))
        may_be_made = may_be_made or (bool(step.words) and step.program not in _BUILTINS)
        if step.words and not provided and not _exists(step.words[0], step.folder, environ):
            from gputui.jobfiles.missing import why_missing

            yield place_of(step), why_missing(step.words[0], step.folder, environ, step.program in _BUILTINS)
            return
        if step.program in _CHANGE_THE_PATH or "activate" in words:
            return


def _exists(word: str, folder: str | None, environ: Mapping[str, str]) -> bool:
    """True as well where the text does not tell."""
    if any(mark in word for mark in "$`*(") or f"BASH_FUNC_{word}%%" in environ or "BASH_ENV" in environ:
        return True
    if word in ("conda", "mamba", "micromamba") and ("CONDA_EXE" in environ or "MAMBA_EXE" in environ):
        return True
    if folder is None and "/" in word:
        return True
    folders = [""] if "/" in word else environ.get("PATH", os.defpath).split(":")
    paths = (os.path.join(folder or "/", each, os.path.expanduser(word)) for each in folders)
    return any(os.access(path, os.X_OK) and not os.path.isdir(path) for path in paths)


def _consults_selector(step: Step) -> bool:
    """A script that looks at the GPUs that it was given is trusted to choose among them."""
    text = " ".join([*step.variables.values(), *step.words])
    if step.program in ("echo", "printf") or "$" not in text:
        return False
    return bool(re.search(rf"\$\{{?({SELECTOR}|GPUTUI_GPUS)", text))


def _about_selector(step: Step, selects: bool) -> Iterator[str]:
    if not selects:
        return
    value = assignments_of(step).get(SELECTOR, "")
    if step.program == "unset" and SELECTOR in step.words:
        yield f"unsetting {SELECTOR} {_OVERRIDES}; {_USE_ON}"
    elif value not in ("", "-1") and "SLURM_" not in value:
        yield f"setting {SELECTOR} {_OVERRIDES}; {_USE_ON}"


def assignments_of(step: Step) -> dict[str, str]:
    exported = step.words[1:] if step.program in ("export", "declare") else ()
    return {**step.variables, **dict(word.split("=", 1) for word in exported if "=" in word)}


def _about_waiting(step: Step) -> Iterator[str]:
    words = step.command.words
    if words[:2] == ["conda", "run"] and not {"--no-capture-output", "--live-stream", "-s"} & set(words):
        yield "`conda run` holds output back until the end, so no progress shows; add --no-capture-output"
    if step.command.background or words[:1] == ["timeout"] or any("--pid" in word for word in words):
        return
    if {"--version", "--help", "-h"} & set(words):
        return
    follows = follows_a_file(step)
    if follows or step.program in ("watch", "tensorboard") or step.words == ["sleep", "infinity"]:
        what = "tail -f" if follows else " ".join(step.words[: 1 + (step.program == "sleep")])
        cure = (
            "run the work without & and drop this line, since gputui keeps the log"
            if follows
            else "cancel it"
        )
        yield f"`{what}` never ends, so the job keeps its GPU for ever; {cure}"


def _about_python(step: Step, selects: bool) -> Iterator[Advice]:
    script = script_of(step.words)
    if script is None or script.endswith(".sh"):
        return
    path = script if script.endswith(".py") else script.replace(".", "/") + ".py"
    text = step.read(path) or ""
    if selects and SELECTOR in text:
        assignment = (
            rf"""(?m)^[^#\n]*environ\[["']{SELECTOR}["']\] *=(?!=)(?!.*{SELECTOR})(?! *["'](-1)?["'])"""
        )
        if found := re.search(assignment, text):
            line = text.count("\n", 0, found.start()) + 1
            yield f"{path}:{line}", f"setting {SELECTOR} {_OVERRIDES}; use os.environ.setdefault, and --on"
    if "hydra.main" in text or "from hydra import main" in text:
        from gputui.jobfiles.launchers import about_hydra

        yield from ((place_of(step), words) for words in about_hydra(step, path, text))


def _about_background(steps: list[Step]) -> Iterator[Advice]:
    from gputui.shell.background import leaves_work_running, started_in_background

    started = started_in_background(steps)
    if not started or any(step.program in ("wait", "kill", "trap") or follows_a_file(step) for step in steps):
        return
    if leaves_work_running(steps):
        words = "the job lasts until what it starts with & has ended, but its exit code is the shell's"
    else:
        words = "what starts with & is stopped when the script ends; end it with `wait` if that must finish"
    yield place_of(started[0]), words


def fixed_ports(steps: list[Step], environ: Mapping[str, str]) -> set[str]:
    """Those that are written out, rather than taken from MASTER_PORT."""
    ports = {assignments_of(step).get("MASTER_PORT", "") for step in steps}
    for step in steps:
        if launcher := launcher_of(step):
            from gputui.jobfiles.launchers import port_of

            ports.add(port_of(launcher, step, environ))
    return {port for port in ports if port.isdecimal() and port != "0"}
