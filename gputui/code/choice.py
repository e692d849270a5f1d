"""Which untracked files are code. Jobs write many others, which must not make each run look like new code."""

from __future__ import annotations

from gputui.model import lazy_re as re

LARGEST_FILE = 1 << 20
PROGRAM_ENDINGS = tuple(
    """.py .pyx .pxd .pyi .sh .bash .zsh .sbatch .slurm .R .r .jl .lua .m .c .cc .cpp .h .hpp .cu .cuh .rs .go
    .js .ts .java .scala .gin .jsonnet .libsonnet .jinja .j2 Makefile""".split()  # noqa: SIM905
)
_SETTING_ENDINGS = (".yaml", ".yml", ".toml", ".cfg", ".ini", ".conf", ".json")
# Tools fill these with copies of code and settings.
TOOLS_FOLDERS = (
    "wandb",
    "mlruns",
    "lightning_logs",
    "multirun",
    ".hydra",
    "work_dirs",
    "__pycache__",
    ".ipynb_checkpoints",
    "site-packages",
    "node_modules",
    ".venv",
)
_OF_SETTINGS = r"(?i)conf|cfg|param|setting"
_FOLDER_OF_SETTINGS = r"(?i)(?:^|/)(?:conf\w*|cfgs?|h?params|settings|recipes)(?:/|$)"


def untracked_code(untracked: list[str], tracked: list[str]) -> list[str]:
    """Programs anywhere; settings at the top, beside other code, or in a folder that is named for them."""
    programs = [path for path in untracked if path.endswith(PROGRAM_ENDINGS)]
    settings = [path for path in untracked if path.endswith(_SETTING_ENDINGS)]
    if not settings:
        return programs
    with_code = {"", *(path.rpartition("/")[0] for path in (*programs, *filter(has_substance, tracked)))}

    def is_a_setting(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if re.search(_FOLDER_OF_SETTINGS, folder):
            return True
        return folder in with_code and (not name.endswith(".json") or bool(re.search(_OF_SETTINGS, name)))

    return programs + list(filter(is_a_setting, settings))


def has_substance(path: str) -> bool:
    """A `.gitkeep` or a README does not make a folder of data into one of code."""
    return not path.rpartition("/")[2].lower().startswith((".git", ".keep", "readme"))
