"""A sweep's ranking: of its trials, or of its settings over their seeds."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise, takewhile

from gputui.client.leaderboard import read_leaderboard
from gputui.client.paper import paper_columns
from gputui.client.queue import QueueClient
from gputui.client.reading import NO_STANDING, Standing
from gputui.display import jobs as words
from gputui.display.paper import Column, as_latex, as_markdown
from gputui.display.scores import caveat_in_words, gap_in_words, is_ahead, note_on_group
from gputui.logs.text import printable
from gputui.logs.width import cells
from gputui.model import states
from gputui.model.option_types import Pick
from gputui.model.records import JobRecord
from gputui.model.units import format_number, format_step
from gputui.sweeps.config import setting_of
from gputui.sweeps.groups import SEED, Group
from gputui.sweeps.naming import split_metric
from gputui.sweeps.progress import Sweep
from gputui.sweeps.ranking import Rule
from gputui.ui import keys
from gputui.ui.keys import Offers
from gputui.ui.lines import Line, apart, framed, joined, left, right, width_of
from gputui.ui.widgets.columns import percent, state_cell
from gputui.ui.widgets.joblist import HEAD, JobList

BEST_PLOTTED, RUNNING_PLOTTED = 5, 3
LEAST_FOR_SECTIONS = 8  # rows
GAP = 15  # columns for how a running trial stands
RULE = ("─", "faint")
MOST_CURVES_READ = 2000  # to show each trial's best value beside its last
_FIRST_HINTS = (keys.CHARTS, keys.PANEL, keys.PRESENT, keys.METRIC, keys.CANCEL, keys.REQUEUE, keys.MARK)
_LAST_HINTS = (
    keys.OPEN_LOG,
    keys.MARK_REST,
    keys.PICK,
    keys.EXTEND,
    keys.COPY_TABLE,
    keys.DETAILS,
    keys.NEXT_SWEEP,
    keys.FRONT,
    keys.HOLD,
    keys.PALETTE,
)


class LeaderboardPane(JobList):
    def __init__(self, sweep_id: int, trial: int | None) -> None:
        super().__init__()
        self._opening_on = trial
        self.sweep_id = sweep_id
        self.standing = NO_STANDING
        self.groups: dict[int, Group] = {}  # while rows are settings: each by its first trial
        self._ranking: str | None = None  # chosen here, over the sweep's own
        self._pick: Pick | None = None  # likewise
        self._over_seeds = False
        self._widths: dict[str, int] = {}

    @property
    def sweep(self) -> Sweep | None:
        return self.model.sweeps.get(self.sweep_id)

    @property
    def _declared(self) -> str | None:
        return self.sweep.metric if self.sweep else None

    def sync(self) -> None:
        sweep_id, before, over = self.sweep_id, self.standing, SEED if self._over_seeds else None
        pick = self._pick or (self.sweep.pick if self.sweep else None)
        is_small = bool(self.sweep and self.sweep.total <= MOST_CURVES_READ)
        rule = Rule(self._ranking or self._declared, pick, with_steps=is_small)
        self.fetch(
            (sweep_id, rule, over),
            self.model.data_version,
            lambda stored: stored.standing(sweep_id, rule, over, before),
            self._take,
        )

    def _take(self, standing: Standing) -> None:
        changes_kind = bool(self.groups) != bool(standing.groups)
        self.standing, self.groups = standing, {group.jobs[0]: group for group in standing.groups}
        if changes_kind:
            self.rows, self.index, self.marks = [], 0, set()
        self.set_rows(list(self.groups) or standing.ranking.ids)
        if self._opening_on in self.rows:
            self.index = self.rows.index(self._opening_on)
        self._opening_on = None
        seeds = [keys.OVER_SEEDS] if SEED in standing.parameters else []
        self.hints = (keys.BACK, *seeds, *_FIRST_HINTS, *_LAST_HINTS)

    def targets(self) -> list[int]:
        rows = super().targets()
        return sorted(job for row in rows for job in (self.groups[row].jobs if row in self.groups else [row]))

    def plotted(self) -> dict[int, str]:
        """Return the colours of the row under the cursor, of the leaders, and of some running trials."""
        cursor, ranking = [] if self.cursor is None else [self.cursor], self.standing.ranking
        running = [] if self.groups else self.rows[ranking.placed :][: min(ranking.running, RUNNING_PLOTTED)]
        return self.model.colours.of(list(dict.fromkeys([*cursor, *self.leaders(), *running])))

    def leaders(self) -> list[int]:
        ranking = self.standing.ranking
        most = BEST_PLOTTED - min(ranking.running, 2)
        return self.rows[: most if self.groups else min(most, ranking.placed or ranking.running or most)]

    def _sections(self, height: int) -> dict[int, str]:
        """Return the headings over the rows that have no place, by the index of the first of each kind."""
        ranking = self.standing.ranking
        if self.groups or not ranking.has_direction or height < LEAST_FOR_SECTIONS:
            return {}
        unranked = "not ranked; the pruned by how far they came" if ranking.pruned else "not ranked"
        sections = {ranking.placed + ranking.running: unranked} if ranking.scores else {}
        if ranking.running:
            against = "against #1 at the same step" if ranking.placed else "none has finished yet"
            sections[ranking.placed] = f"running: {against}"
        return {index: text for index, text in sections.items() if index < len(self.rows)}

    def _pinned(self, height: int) -> range:
        """So many running trials stay on view, however many have finished."""
        ranking = self.standing.ranking
        most = min(ranking.running, (height - HEAD - 1) // 3) if self._sections(height) else 0
        return range(ranking.placed, ranking.placed + most)

    def _room(self, height: int) -> int:
        pinned = self._pinned(height)
        spare = sum(index <= self.index for index in self._sections(height))
        if pinned and self.index < pinned[0]:
            spare += 1 + len(pinned)
        return max(2, super()._room(height) - spare)

    def _arranged(self, indices: list[int | None], height: int) -> list[int | None]:
        """A None makes room for the heading of the row after it."""
        sections, pinned, room = self._sections(height), self._pinned(height), height - HEAD - 1
        if not sections or not indices:
            return indices
        if None not in indices:
            indices = [*range(indices[0] or 0, len(self.rows))[:room]]
        lines: list[int | None] = []
        for index in indices:
            lines += [None, index] if index in sections and lines[-1:] != [None] else [index]
        lines = lines[:room]
        if pinned and self.index < pinned[0] and pinned[-1] not in lines:
            ranked = takewhile(lambda pair: pair[1] != pinned[0], pairwise([*lines, None]))
            lines = [*[index for index, _ in ranked][: room - len(pinned) - 1], None, *pinned]
        return lines[:-1] if lines[-1] is None else lines

    def draw(self, width: int, height: int) -> list[Line]:
        ranking, inside, sections = self.standing.ranking, width - 4, self._sections(height)
        rank_width, plotted = max(2, len(str(len(self.rows)))), self.plotted()
        placed = (
            sum(group.mean is not None for group in self.groups.values())
            if self.groups and ranking.has_direction
            else ranking.placed
        )
        headings, cells_of = (self._settings if self.groups else self._trials)(inside - rank_width - 4)
        lines = [[(f" {right('#', rank_width)}   ", "dim bold"), *headings]]
        for index, following in pairwise([*self.shown, None]):
            if index is None and following is not None and following in sections:
                lines.append(apart([("─── ", "faint"), (f"{sections[following]} ", "dim")], [], inside, RULE))
                continue
            job = None if index is None else self.records.get(self.rows[index])
            line: Line = []
            if job and index is not None:
                has_curve = job.id in plotted and (job.id in ranking.scores or index < placed)
                line = [
                    (right(str(index + 1) if index < placed else "", rank_width), "bold"),
                    (" ■ " if has_curve else "   ", plotted.get(job.id, "")),
                    *cells_of(job),
                ]
            lines.append(self.finish_row(index, line, inside))
        title = joined([[("Leaderboard", "bold")], [(printable(self._rule_in_words()), "dim")]])
        return framed(lines, width, height, (title, self.position()), focused=True)

    def _rule_in_words(self) -> str:
        goal = self.standing.ranking.goal
        if goal is None:
            return ""
        if goal.maximise is None:
            return f"not ranked: is more or less {goal.metric} better? `gputui edit --metric` says"
        return goal.in_words(of_means=True) if self.groups else self.standing.ranking.in_words()

    def _trials(self, room: int) -> tuple[Line, Callable[[JobRecord], Line]]:
        ranking, id_width = self.standing.ranking, max(3, len(str(max(self.records, default=0))))
        shown = [ranking.scores[job] for job in self.records if job in ranking.scores]
        is_last = not ranking.goal or ranking.goal.summary == "last"
        is_last = is_last and all(score.is_the_last_value for score in shown)
        has_gaps = bool(ranking.leader_then)
        has_steps = bool(ranking.metric) and bool(ranking.running or not is_last or ranking.pruned)
        has_steps = has_steps and room >= (84 if has_gaps else 0)
        beside = "BEST" if is_last else "LAST"
        differs = not is_last or any(score.best_value not in (None, score.value) for score in shown)
        has_beside = ranking.has_direction and room >= (100 if has_gaps else 72) and differs
        columns = self._columns(
            self.standing.parameters,
            [*filter(None, [ranking.metric]), *ranking.main_columns()],
            room
            - id_width
            - 18
            - (8 if has_steps else 0)
            - (10 if has_beside else 0)
            - (GAP if has_gaps else 0),
        )

        def row(job: JobRecord) -> Line:
            score, others = ranking.scores.get(job.id), ranking.beside(job.id, job.metrics)
            is_result = job.id in ranking.states and ranking.caveat(job.id) is None
            line = [
                (right(str(job.id), id_width) + " ", "dim"),
                *state_cell(job),
                (" " + ("    " if job.progress is None else percent(job.progress)), "dim"),
            ]
            for name, size, is_figure in columns:
                if not is_figure:
                    line.append(_parameter_cell(job, name, size))
                elif name == ranking.metric:
                    role = "bold" if is_result else "" if job.state == states.RUNNING else "dim"
                    line.append((f"  {right(format_number(score.value) if score else '', size)}", role))
                    if has_gaps:
                        gap = gap_in_words(ranking, job.id)
                        line.append((right(gap, GAP), "green" if is_ahead(ranking, job.id) else "yellow"))
                    if has_steps:
                        line.append((right(format_step(score.step) if score else "", 8), "dim"))
                    if has_beside:
                        other = score and (score.best_value if is_last else score.last_value)
                        line.append((right("" if other is None else format_number(other), 10), "dim"))
                else:
                    figure = format_number(others[name]) if name in others else ""
                    line.append((f"  {right(figure, size)}", ""))
            caveat = (
                caveat_in_words(ranking, job)
                if job.state == states.SUCCEEDED and job.id in ranking.states
                else None
            )
            if (
                note := "; ".join(filter(None, (caveat, words.note(job).removeprefix("pruned "))))
            ) and room - width_of(line) > min(20, cells(note) + 1):
                line.append((f"  {note}", "red" if job.state in states.FAILURES else "dim"))
            return line

        headings = [(f"{right('ID', id_width)} {'STATE':<11} DONE", "dim bold")]
        for name, size, is_figure in columns:
            is_score = is_figure and name == ranking.metric
            text = (right if is_figure else left)(printable(name or "NAME"), size)
            headings.append((f"  {text}", "accent bold" if is_score else "dim bold"))
            if is_score and has_gaps:
                headings.append((right("AGAINST #1", GAP), "dim bold"))
            if is_score and has_steps:
                headings.append((right("STEP", 8), "dim bold"))
            if is_score and has_beside:
                headings.append((right(beside, 10), "dim bold"))
        return headings, row

    def _settings(self, room: int) -> tuple[Line, Callable[[JobRecord], Line]]:
        parameters = [name for name in self.standing.parameters if name != SEED]
        columns = self._columns(parameters, [], room - 28) if parameters else []

        def row(job: JobRecord) -> Line:
            group = self.groups[job.id]
            mean, deviation = (
                "" if figure is None else format_number(figure) for figure in (group.mean, group.std)
            )
            return [
                (right(mean, 9), "bold"),
                (left(deviation and f" ± {deviation}", 12), ""),
                (
                    right(str(len(group.counted)), 3),
                    "" if group.is_whole else "yellow",
                ),
                *(_parameter_cell(job, name, size) for name, size, _ in columns),
                (f"  {note_on_group(group, self.standing.ranking)}", "dim"),
            ]

        names = [(f"  {left(printable(name), size)}", "dim bold") for name, size, _ in columns]
        return [(right("MEAN", 9), "accent bold"), (f"{' ± STD':<12}  N", "dim bold"), *names], row

    def _columns(self, parameters: list[str], figures: list[str], room: int) -> list[tuple[str, int, bool]]:
        """List each one's name and width, and whether it is a metric. The ranking metric always fits."""
        jobs = self.records.values()
        for name in parameters or [""]:
            texts = (printable(setting_of(job, name) or "") if name else words.label(job) for job in jobs)
            widest = max([cells(name), self._widths.get(name, 1), *map(cells, texts)])
            self._widths[name] = min(widest, 16 if name else max(10, room - 12))
        settings = [(name, self._widths[name], False) for name in parameters or [""]]
        metrics = [(name, min(16, max(9, cells(name))), True) for name in figures]
        kept: list[tuple[str, int, bool]] = []
        for column in (*metrics[:1], *settings, *metrics[1:]):
            room -= column[1] + 2
            if room >= 0 or not kept:
                kept.append(column)
        return sorted(kept, key=lambda column: column[2])

    def offers(self) -> Offers:
        return super().offers() | {
            keys.METRIC: self.do_metric,
            keys.PICK: self.do_pick,
            keys.OVER_SEEDS: self.do_over_seeds,
            keys.COPY_TABLE: self.do_copy_table,
            keys.COPY_LATEX: self.do_copy_latex,
            keys.MARK_REST: self.do_mark_rest,
            keys.NEXT_SWEEP: self.do_next_sweep,
            keys.PREVIOUS_SWEEP: self.do_previous_sweep,
        }

    def do_metric(self) -> None:
        names, current = self.standing.ranking.reported, self.standing.ranking.metric
        if not names:
            self.ui.complain("no trial has printed a metric yet")
            return
        chosen = names[(names.index(current) + 1) % len(names) if current in names else 0]
        declared = self._declared
        self._ranking = declared if declared and split_metric(declared)[0] == chosen else chosen

    def do_pick(self) -> None:
        goal = self.standing.ranking.goal
        self._pick = "best" if goal is None or goal.summary == "last" else "last"

    def do_over_seeds(self) -> None:
        if SEED in self.standing.parameters or self._over_seeds:
            self._over_seeds = not self._over_seeds
        else:
            self.ui.complain(f"no parameter named {SEED} varies in this sweep")

    def do_copy_table(self) -> None:
        self._copy_as(as_markdown, "Markdown")

    def do_copy_latex(self) -> None:
        self._copy_as(as_latex, "LaTeX")

    def _copy_as(self, write: Callable[[list[Column]], str], language: str) -> None:
        ranking, over = self.standing.ranking, SEED if self._over_seeds else None
        metric, pick = ranking.rule.metric, ranking.rule.pick

        def table(client: QueueClient) -> str:
            return write(paper_columns(read_leaderboard(client, ranking.ids, metric, pick, over=over)))

        self.ui.command(table, lambda text: self.copy(text, f"the table as {language}"))

    def do_mark_rest(self) -> None:
        if self.groups:
            self.ui.complain(
                "settings are ranked by ended trials alone; mark with Space, or press v for the trials"
            )
            return
        state_of = self.standing.ranking.states
        self.marks = {job for job in self.rows[self.index :] if state_of.get(job) in states.ACTIVE}
        if not self.marks:
            self.ui.complain("every trial from here down has ended")

    def do_next_sweep(self) -> None:
        self._change_sweep(1)

    def do_previous_sweep(self) -> None:
        self._change_sweep(-1)

    def _change_sweep(self, by: int) -> None:
        ids = list(self.model.sweeps)
        if ids in ([], [self.sweep_id]):
            self.ui.complain("there is no other sweep")
            return
        self.sweep_id = ids[(ids.index(self.sweep_id) + by) % len(ids) if self.sweep_id in ids else 0]
        self.standing, self._ranking, self._widths = NO_STANDING, None, {}
        self.groups, self._pick, self._over_seeds = {}, None, False
        self.rows, self.index, self.marks = [], 0, set()


def _parameter_cell(job: JobRecord, name: str, size: int) -> tuple[str, str]:
    return f"  {left(printable(setting_of(job, name) or '') if name else words.label(job), size)}", ""
