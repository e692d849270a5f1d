"""Lays out recorded code for a job to run from: copies of it, and links to everything else around it.

The mirror stands for the whole file system, so that a path such as ../data leads where it always did.
"""

from __future__ import annotations

import marshal
import os
import shutil
import time

from gputui.code.choice import has_substance
from gputui.code.vault import EXECUTABLE, Files, Vault
from gputui.system.home import mirror_path

CACHE = "__pycache__"  # it belongs to the files beside it, so it is neither linked nor returned


class Layout:
    """What was put in the mirror, by the paths of the originals. All else there is the job's."""

    def __init__(
        self, folders: list[str], copies: Files, links: dict[str, str], copied_at: int, attempt: int
    ) -> None:
        self.attempt = attempt
        self.folders, self.copies, self.links = folders, copies, links
        self.copied_at = copied_at  # every copy has this time, which is in the past, so any write shows

    def save(self, job_folder: str) -> None:
        with open(f"{mirror_path(job_folder)}.layout", "wb") as file:
            marshal.dump(vars(self), file, 4)
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def load(cls, job_folder: str) -> Layout:
        with open(f"{mirror_path(job_folder)}.layout", "rb") as file:
            return cls(**marshal.load(file))


def build_mirror(vault: Vault, tree: str, root: str, cwd: str, job_folder: str, attempt: int) -> Layout:
    """`root` and `cwd` are real paths. The mirror gets its name only once it is whole."""
    layout, draft = _plan(vault.files(tree), root, cwd, attempt), f"{mirror_path(job_folder)}.new"
    shutil.rmtree(draft, ignore_errors=True)
    for folder in layout.folders:
        os.mkdir(draft + folder)
    for path, target in layout.links.items():
        os.symlink(target, draft + path)
    for path, digest in layout.copies.items():
        with open(draft + path, "wb") as file:
            file.write(vault.get(digest, path))
        os.chmod(draft + path, 0o755 if digest.endswith(EXECUTABLE) else 0o644)
        os.utime(draft + path, (layout.copied_at, layout.copied_at))
    layout.save(job_folder)
    os.rename(draft, mirror_path(job_folder))
    return layout


def _plan(files: Files, root: str, cwd: str, attempt: int) -> Layout:
    recorded = {os.path.normpath(f"{root}/{path}"): digest for path, digest in files.items()}
    folders = {"/"}
    for folder in (cwd, *map(os.path.dirname, filter(has_substance, recorded))):
        while folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    copies = {path: digest for path, digest in recorded.items() if os.path.dirname(path) in folders}
    links = {
        path: _target(path)
        for folder in folders
        for name in _names_in(folder)
        if (path := os.path.join(folder, name)) not in folders and path not in copies and name != CACHE
    }
    return Layout(sorted(folders), copies, links, int(time.time()) - 10, attempt)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # it has been deleted since, or may only be passed through
        return []


def _target(path: str) -> str:
    """A relative link stays as it is, so that one to a recorded file leads to the copy."""
    return os.readlink(path) if os.path.islink(path) else path
