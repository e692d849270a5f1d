"""`re`, imported on first use. It would be a fifth of the time of a `gputui add`, which seldom needs it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from re import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        value = globals()[name] = getattr(__import__("re"), name)
        return value
