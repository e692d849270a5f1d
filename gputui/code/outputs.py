"""Moves what a job wrote in its mirror to where it would have written it. It overwrites no other job's."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil

from gputui.code.mirror import CACHE, Layout
from gputui.code.vault import EXECUTABLE, Vault, digest_of
from gputui.system.home import mirror_path


def return_outputs(job: int, job_folder: str, vault: str, only_attempt: int | None = None) -> list[str]:
    """Removes the mirror. Gives the outputs that had to take other names. It can be repeated if it fails."""
    lock = Vault(vault).lock("outputs", fcntl.LOCK_EX)  # two trials may want the same name
    try:
        if not os.path.isdir(mirror := mirror_path(job_folder)):
            return []
        layout = Layout.load(job_folder)
        if only_attempt not in (None, layout.attempt):
            return []
        mover = _Mover(job, mirror, layout)
        mover.clear("/")
        os.unlink(f"{mirror}.layout")
        return mover.set_beside
    finally:
        os.close(lock)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


class _Mover:
    def __init__(self, job: int, mirror: str, layout: Layout) -> None:
        self._job, self._mirror, self._layout, self._folders = job, mirror, layout, set(layout.folders)
        self.set_beside: list[str] = []

    def clear(self, folder: str) -> None:
        layout = self._layout
        for name in os.listdir(self._mirror + folder):
            path = os.path.join(folder, name)
            own = self._mirror + path
            if path in self._folders and _is_folder(own):
                self.clear(path)
            elif name == CACHE and _is_folder(own):
                shutil.rmtree(own)
            elif self._is_untouched(path):
                os.unlink(own)
            else:
                os.makedirs(folder, exist_ok=True)
                # The job has itself replaced what it was given, as it would have done in place.
                self._place(path, path in layout.links or self._is_as_recorded(path), is_top=True)
        os.rmdir(self._mirror + folder)

    def _is_untouched(self, path: str) -> bool:
        own = self._mirror + path
        if os.path.islink(own):
            return os.readlink(own) == self._layout.links.get(path)
        return path in self._layout.copies and os.stat(own).st_mtime == self._layout.copied_at

    def _is_as_recorded(self, path: str) -> bool:
        if path not in self._layout.copies or not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return digest_of(file.read()) == self._layout.copies[path].removesuffix(EXECUTABLE)

    def _place(self, path: str, replaces: bool, is_top: bool = False) -> None:
        """A folder such as `runs` is shared with others. One inside it whose files clash is kept apart."""
        own = self._mirror + path
        if _is_folder(own) and os.path.isdir(path):
            inside = [os.path.join(path, name) for name in os.listdir(own)]
            if is_top or not any(os.path.isfile(each) for each in inside):
                for each in inside:
                    self._place(each, replaces=False)
                os.rmdir(own)
                return
        if not os.path.lexists(path) or (replaces and not _is_folder(own) and not _is_folder(path)):
            _move(own, path)
            return
        stem, ending = (path, "") if _is_folder(own) else os.path.splitext(path)
        while os.path.lexists(beside := f"{stem}.job{self._job}{ending}"):
            stem += "_"
        _move(own, beside)
        self.set_beside.append(beside)


def _move(source: str, target: str) -> None:
    """Between disks this is a copy, which gets its name only once it is whole."""
    draft = f"{target}.{os.getpid()}.part"
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        os.replace(shutil.move(source, draft), target)
