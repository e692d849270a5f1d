"""Makes a job of each command at each point of a matrix."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from gputui.core.errors import InputError
from gputui.core.options import parse_command, parse_option
from gputui.core.plan import MOST_JOBS
from gputui.jobfiles.matrix import Matrix
from gputui.jobfiles.placeholders import Template, shell_template, text_template
from gputui.jobfiles.submission import WAITS, Batch, Submission, located

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.core.options import Options
    from gputui.jobfiles.submission import Command, Row


class Surroundings:
    """The name, folder and variables of a sweep's jobs, which parameters are filled into."""

    def __init__(self, options: Options, names: Collection[str]) -> None:
        self._name = text_template(options.get("name", ""), names)
        self._cwd = text_template(options.get("cwd", ""), names)
        self._env = {key: text_template(value, names) for key, value in options.get("env", {}).items()}
        self._env_varies = any(template.slots for template in self._env.values())
        self._shared_env = options.get("env") or None
        self.templates = [self._name, self._cwd, *self._env.values()]

    def row(self, command: Command, params: dict[str, str], more_env: dict[str, str] | None = None) -> Row:
        name, env = self._name.tail or None, self._shared_env
        if self._name.slots:
            name = str(parse_option("name", self._name.fill(params)))
        if self._env_varies or more_env:
            env = {key: template.fill(params) for key, template in self._env.items()} | (more_env or {})
        return name, command, self._cwd.fill(params), env, params


class _Blanks:
    """Everything about some commands and their options that parameters are filled into."""

    def __init__(self, commands: Sequence[Command], options: Options, names: Collection[str]) -> None:
        self.commands: list[Template | list[Template]] = [
            shell_template(command, names)
            if isinstance(command, str)
            else [text_template(word, names) for word in command]
            for command in commands
        ]
        self.surroundings = Surroundings(options, names)
        waits = [text_template(word, names) for key in WAITS for word in options.get(key, ())]
        self.around = self.surroundings.templates + waits
        self.words = [word for item in self.commands for word in (item if isinstance(item, list) else [item])]

    def used(self) -> set[str]:
        return {name for template in (*self.words, *self.around) for _, name, _ in template.slots}

    def length(self, longest: dict[str, int]) -> int:
        """The most characters that one point makes."""

        def measure(templates: list[Template]) -> int:
            filled = sum(len(text) + longest[name] for item in templates for text, name, _ in item.slots)
            return filled + sum(len(item.tail) for item in templates)

        return measure(self.words) + measure(self.around) * len(self.commands)

    def rows(self, points: Callable[[], Iterable[dict[str, str]]], where: str) -> Iterator[Row]:
        try:
            for command in self.commands:
                for params in points():
                    if isinstance(command, Template):
                        filled: Command = command.fill(params)
                    else:
                        filled = [word.fill(params) for word in command]
                        parse_command(filled[0])
                    yield self.surroundings.row(filled, params)
        except InputError as error:
            raise InputError(located(where, error)) from None


def used_parameters(commands: Sequence[Command], options: Options, names: Collection[str]) -> set[str]:
    return _Blanks(commands, options, names).used()


def add_trials(submission: Submission, commands: Sequence[Command], batch: Batch) -> None:
    """Give `batch` the rows that its matrix makes of the commands, and add it to the submission."""
    options, where = batch.options, batch.where
    try:
        matrix = Matrix(options["matrix"])
    except InputError as error:
        raise InputError(located(where, error)) from None
    count = min(options.get("count", matrix.size), matrix.size)
    if count > MOST_JOBS:
        raise InputError(
            located(where, f"the matrix makes more than {MOST_JOBS:,} jobs; sample it with count")
        )
    submission.check_room(count * len(commands), where)
    seed = submission.seed(options) if "count" in options else 0
    if options.get("count", 0) > count:
        submission.notice(where, f"count is {options['count']:,}, but the matrix has only {count:,} points")
    blanks = _Blanks(commands, options, matrix.axes)
    for name in sorted(matrix.axes.keys() - blanks.used()):
        submission.notice(where, f"parameter {name} is used nowhere; write {{{name}}} where it belongs")
    batch.rows = blanks.rows(
        matrix.grid if count == matrix.size else lambda: matrix.sample(count, seed), where
    )
    longest = {name: axis.longest for name, axis in matrix.axes.items()}
    submission.add(batch, count * len(commands), count * (blanks.length(longest) + 8 * len(longest)))
