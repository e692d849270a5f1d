"""Makes a job's Python import the snapshot's copy of a module, however the original came to be found.

Putting the copy first on the path would change which modules shadow which. This runs in the job's own Python,
which may be old and has no gputui.
"""

import os
import sys

_MIRROR = os.environ.get("GPUTUI_SNAPSHOT_MIRROR", "")
_ROOT = os.environ.get("GPUTUI_SNAPSHOT_ROOT", "")


def _copy_of(path: str) -> str:
    """Or the path itself, where the mirror has only a link."""
    real = os.path.realpath(path)
    is_copied = (real + "/").startswith(_ROOT + "/") and os.path.exists(_MIRROR + real)
    return _MIRROR + real if is_copied and os.path.realpath(_MIRROR + real) == _MIRROR + real else path


class _Redirector:
    """For editable installs that come with a finder of their own, and for paths that a script adds."""

    def find_spec(self, name: str, path: "list[str] | None" = None, target: object = None) -> object:
        for finder in sys.meta_path:
            find = getattr(finder, "find_spec", None)
            spec = find(name, path, target) if find and not isinstance(finder, _Redirector) else None
            if spec is None:
                continue
            is_source = (
                spec.has_location and spec.origin.endswith(".py") and "/site-packages/" not in spec.origin
            )
            if not is_source or _copy_of(spec.origin) == spec.origin:
                return spec
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, _copy_of(spec.origin))
        return None


def _take_over() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [_copy_of(entry) if os.path.isabs(entry) else entry for entry in sys.path if entry != here]
    sys.meta_path.insert(0, _Redirector())  # type: ignore[arg-type]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this hides
    except ImportError:
        sys.modules[__name__] = ours


if _MIRROR and __name__ == "sitecustomize":
    _take_over()
