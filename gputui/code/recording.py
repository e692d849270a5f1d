"""Puts code into the vault. A file that has not been touched since the last time is not read again."""

from __future__ import annotations

import marshal
import os
import stat
import time

from gputui.code.choice import LARGEST_FILE
from gputui.code.listing import MOST_FILES, Listing, TooLarge, list_folder, list_repository
from gputui.code.sources import is_repository
from gputui.code.vault import EXECUTABLE, Files, Vault

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.model.code import Code

Source = tuple[str, tuple[str, ...] | None]  # a record's `root` and `scripts`
Stamp = tuple[int, int, int]  # when it was last touched, its size and its inode
MOST_BYTES = 256 << 20


def source_of_record(code: Code) -> Source:
    return code["root"], None if code["scripts"] is None else tuple(code["scripts"])


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_size, status.st_ino


class Recording:
    """Raises CannotRecord or OSError."""

    def __init__(self, vault: Vault, source: Source, deadline: float) -> None:
        self._vault, self._deadline, (self._root, scripts) = vault, deadline, source
        self.taken_at = time.time()
        self.files: Files = {}
        self.stamps: dict[str, Stamp] = {}
        self._bytes = 0
        tree, self._known, self._known_stamps = self._read_note(source)
        if scripts is not None:
            listing = Listing(list(scripts))
        else:
            listing = (list_repository if is_repository(self._root) else list_folder)(self._root, deadline)
        self._take("", listing, follow_links=scripts is not None)
        if tree is None or self.files != self._known:
            tree = vault.put_tree(self.files)
        if (self.files, self.stamps) != (self._known, self._known_stamps):
            self._write_note(source, tree)
        self.code: Code = {
            "root": self._root,
            "scripts": None if scripts is None else list(scripts),
            "tree": tree,
            "commit": listing.commit,
            "dirty": listing.dirty,
        }

    def _take(self, prefix: str, listing: Listing, follow_links: bool = False) -> None:
        if len(self.files) + len(listing.paths) > MOST_FILES:
            raise TooLarge
        for name in listing.paths:
            path = prefix + name
            try:
                status = os.stat(f"{self._root}/{path}", follow_symlinks=follow_links)
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
                self._take_file(path, status)
            elif stat.S_ISDIR(status.st_mode) and is_repository(f"{self._root}/{path}"):
                inner = list_repository(f"{self._root}/{path}", self._deadline)
                self._take(f"{path}/", inner)
                listing.dirty |= inner.dirty

    def _take_file(self, path: str, status: os.stat_result) -> None:
        stamp = _stamp(status)
        self._bytes += status.st_size
        if stamp == self._known_stamps.get(path):
            self.files[path], self.stamps[path] = self._known[path], stamp
            return
        if self._bytes > MOST_BYTES or time.monotonic() > self._deadline:
            raise TooLarge
        try:
            with open(f"{self._root}/{path}", "rb") as file:
                data = file.read()
                status = os.fstat(file.fileno())  # afterwards, or a new edit could carry an old time
        except (FileNotFoundError, PermissionError):
            return
        self.files[path] = self._vault.put(data) + EXECUTABLE * bool(status.st_mode & stat.S_IXUSR)
        self.stamps[path] = _stamp(status)

    def _read_note(self, source: Source) -> tuple[str | None, Files, dict[str, Stamp]]:
        try:
            with open(self._vault.note_path(*source), "rb") as file:
                tree, files, stamps = marshal.loads(file.read())
        except (OSError, ValueError, EOFError, TypeError):
            return None, {}, {}
        return (tree, files, stamps) if self._vault.has(tree) else (None, {}, {})

    def _write_note(self, source: Source, tree: str) -> None:
        def has_settled(touched_at: int) -> bool:
            """Or it could change again within the same tick of its file system's clock."""
            return touched_at / 1e9 < self.taken_at - (0.05 if touched_at % 10**9 else 2)

        stamps = {path: stamp for path, stamp in self.stamps.items() if has_settled(stamp[0])}
        self._vault.write(self._vault.note_path(*source), marshal.dumps((tree, self.files, stamps)))
