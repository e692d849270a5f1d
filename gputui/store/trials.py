"""A sweep's trials, a column at a time. SQLite does the work, outside the GIL."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property, reduce

from gputui.code.versions import CodeUse, versions_among
from gputui.metrics.series import Series
from gputui.model.causes import DROPPED
from gputui.model.design import Design
from gputui.model.folds import with_earlier_folds
from gputui.model.report import MetricNotes
from gputui.model.secrets import is_secret_setting
from gputui.model.states import Shown, State
from gputui.store.codes import HAS_MISSED
from gputui.store.database import IN_LIST, Database, from_json, from_text, id_list, to_text
from gputui.store.designs import read_designs
from gputui.store.filters import SHOWN_STATE
from gputui.store.histories import Histories
from gputui.store.listing import read_ids
from gputui.store.records import EACH_METRIC, SHOWN_ATTEMPT, SHOWN_NOTES
from gputui.sweeps.gains import StoppedEarly
from gputui.sweeps.runs import Run, varying_config
from gputui.sweeps.space import Listed

_VARIABLE = re.compile(r"\$\{?(?!(?:GPUTUI|SLURM)_|(?:HOME|USER|PWD|PATH|HOSTNAME|TMPDIR)\b)([A-Za-z_]\w*)")
_BEAR_ON_A_SCORE = ('"declared"', 'folds"', '"runs"', '"starts"', '"stale":["')


class StoredTrials:
    """It serves one question, so what is costly is read once."""

    def __init__(self, database: Database, histories: Histories, which: int | list[int]) -> None:
        """`which` is a sweep's id, or the ids of any jobs."""
        self._database, self._histories = database, histories
        self._where = f"sweep = {which:d}" if isinstance(which, int) else f"j.id IN ({id_list(which)[1:-1]})"

    def ids(self) -> list[int]:
        return read_ids(self._database, f"SELECT id AS entry FROM jobs j WHERE {self._where} ORDER BY id")

    def states(self) -> list[State]:
        sql = f"SELECT group_concat(state) FROM (SELECT state FROM jobs j WHERE {self._where} ORDER BY id)"
        joined = self._database.value(sql)
        states: list[State] = joined.split(",") if joined else []
        return states

    def stopped_as(self, word: Shown) -> list[int]:
        sql = f"SELECT id AS entry FROM jobs j WHERE {self._where} AND {SHOWN_STATE} = ?"
        return read_ids(self._database, sql, word)

    def succeeded_in_order(self) -> list[int]:
        sql = f"SELECT id AS entry FROM jobs j WHERE {self._where} AND state = 'succeeded' ORDER BY ended_at"
        return read_ids(self._database, sql)

    def ends(self, ids: list[int]) -> dict[int, float]:
        return dict(self._database.rows(f"SELECT id, ended_at FROM jobs WHERE id {IN_LIST}", id_list(ids)))

    def span(self) -> tuple[float | None, float | None]:
        """Return the first start and the last end."""
        [(first, last)] = self._database.rows(
            f"SELECT min(started_at), max(ended_at) FROM jobs j WHERE {self._where}"
        )
        return first, last

    def stopped_early(self) -> list[StoppedEarly]:
        rows = self._database.rows(
            f"SELECT ended_at - started_at, json_extract(CAST(options AS TEXT), '$.gpus'), {SHOWN_STATE} "
            f"FROM jobs j JOIN specs s ON s.id = spec WHERE {self._where} AND state = 'cancelled' "
            f"AND stop_cause IN {DROPPED} AND started_at"
        )
        return [StoppedEarly(*row) for row in rows]

    def usual_seconds(self) -> float | None:
        sql = f"SELECT avg(ended_at - started_at) FROM jobs j WHERE {self._where} AND state = 'succeeded'"
        seconds: float | None = self._database.value(sql)
        return seconds

    def metric_names(self) -> list[str]:
        return self._keys(EACH_METRIC)

    def is_searched(self) -> bool:
        sql = (
            "SELECT 1 FROM designs JOIN families ON key = family WHERE searches "
            f"AND sweep IN (SELECT sweep FROM jobs j WHERE {self._where} LIMIT 1)"
        )
        return bool(self._database.value(sql))

    def varying_settings(self) -> list[str]:
        """List the parameters that vary, and then the config. Of a lone trial, all parameters count."""
        [(total, different)] = self._database.rows(
            "SELECT count(*), count(DISTINCT ifnull(params, '')) FROM jobs j "
            f"WHERE {self._where} AND NOT undrawn"
        )
        varies = f"min(e.value) != max(e.value) OR count(*) < {total} OR {total} = 1"
        names = self._keys("json_each(CAST(params AS TEXT))", varies)
        return list(dict.fromkeys(names + varying_config(self.runs()))) if different < total else names

    def _keys(self, entries: str, having: str = "1") -> list[str]:
        """List the keys in the order in which they first appear."""
        keys = self._database.column(
            f"SELECT CAST(e.key AS BLOB) FROM jobs j, {entries} e WHERE {self._where} "
            f"GROUP BY e.key HAVING {having} ORDER BY min(j.id * 1e6 + e.id)"
        )
        return list(map(from_text, keys))

    def series(self, ids: list[int], metric: str) -> Iterator[tuple[int, Series]]:
        return self._histories.series(ids, metric)

    def notes(self) -> dict[int, MetricNotes]:
        bears = " OR ".join(f"instr(shown, '{sign}')" for sign in _BEAR_ON_A_SCORE)
        columns = f"id, {SHOWN_ATTEMPT}, {SHOWN_NOTES} AS shown"
        rows = self._database.rows(f"SELECT {columns} FROM jobs j WHERE {self._where} AND ({bears})")
        return {
            job: reduce(with_earlier_folds, self._notes_before(job, attempt), from_json(text))
            for job, attempt, text in rows
        }

    def earlier_notes(self, job: int) -> MetricNotes | None:
        notes = self._notes_before(job, self._database.value("SELECT attempt FROM jobs WHERE id = ?", job))
        return reduce(with_earlier_folds, notes) if notes else None

    def _notes_before(self, job: int, attempt: int) -> list[MetricNotes]:
        sql = (
            "SELECT doubts FROM attempts WHERE job = ? AND attempt < ? AND doubts NOT NULL ORDER BY -attempt"
        )
        return list(map(from_json, self._database.column(sql, job, attempt))) if attempt > 1 else []

    def rerun(self) -> list[int]:
        sql = f"SELECT id AS entry FROM jobs j WHERE {self._where} AND attempt > 1"
        return read_ids(self._database, f"{sql} AND (metrics IS NOT NULL OR state = 'succeeded')")

    def missed(self) -> list[int]:
        return read_ids(
            self._database, f"SELECT id AS entry FROM jobs j WHERE {self._where} AND {HAS_MISSED}"
        )

    def versions(self) -> list[list[int]]:
        """If the ranked trials ran different versions of the code, list those of each, the oldest first."""
        return self._versions

    def outdated(self) -> list[int]:
        if len(self._designs) != 1 or None in self._designs or not self._versions:
            return []
        sql = f"SELECT id FROM jobs j WHERE {self._where} AND ran_code AND NOT {HAS_MISSED}"
        newest = self._database.value(f"{sql} ORDER BY started_at DESC LIMIT 1")
        return [job for jobs in self._versions if newest not in jobs for job in jobs]

    @cached_property
    def _versions(self) -> list[list[int]]:
        rows = self._database.rows(
            "SELECT code, command, cwd, min(started_at), group_concat(j.id) FROM jobs j JOIN codes ON "
            f"codes.id = ran_code WHERE {self._where} AND NOT {HAS_MISSED} GROUP BY tree ORDER BY 4"
        )
        if len(rows) < 2:
            return []

        runs = []
        for code, command, cwd, *_ in rows:
            code, command = from_json(code), from_json(command)
            words = command if isinstance(command, str) else tuple(command)
            runs.append(CodeUse(code["root"], code["tree"], words, from_text(cwd)))
        return [
            sorted(int(job) for position in version for job in rows[position][-1].split(","))
            for version in versions_among(self._database.home.code, runs)
        ]

    @cached_property
    def _designs(self) -> dict[int | None, dict[str, Design]]:
        """By sweep, where None stands for the jobs that are in none."""
        sweeps = self._database.column(f"SELECT DISTINCT sweep FROM jobs j WHERE {self._where}")
        return {sweep: read_designs(self._database, sweep) for sweep in sweeps}

    def repeated(self) -> str | None:
        names = {
            next((each["repeated"] for each in reversed(designs.values()) if "repeated" in each), None)
            for designs in self._designs.values()
        }
        return names.pop() if len(names) == 1 else None

    def runs(self) -> list[Run]:
        return self._runs

    @cached_property
    def _runs(self) -> list[Run]:
        rows = self._database.stream(
            f"SELECT j.id, sweep, params, command, {SHOWN_NOTES}, name, cwd, env, spec, family FROM jobs j "
            f"WHERE {self._where} AND NOT undrawn ORDER BY j.id"
        )
        runs, variables, setting = [], cache(self._variables_of), cache(self._inherited_setting)
        grids = {
            (sweep, family): self._sizes_of(sweep, family, design)
            for sweep, designs in self._designs.items()
            for family, design in designs.items()
            if design["search"] == "grid" or "repeated" in design
        }
        home = os.path.expanduser("~")  # which differs between hosts
        for job, sweep, params, command, notes, name, cwd, env, spec, family in rows:
            logged = (from_json(notes) or {}).get("config", {})
            own = variables(spec) | (from_json(env) or {})
            place = f"{from_text(cwd).removeprefix(home)} {sorted(own.items())}"
            command, params = from_json(command), from_json(params) or {}
            read = _VARIABLE.findall(command) if isinstance(command, str) else []
            inherited = {key: value for key in read if key not in own and (value := setting(spec, key))}
            grid = family if (sweep, family) in grids else None
            name, sizes = from_text(name), grids.get((sweep, family), {})
            runs.append(Run(job, sweep, params, command, logged, name, place, inherited, grid, sizes))
        return runs

    def _sizes_of(self, sweep: int | None, family: str, design: Design) -> dict[str, int]:
        """A value that a setting lacks has been removed, unless it may only have been left out here."""
        sql = f"SELECT 1 FROM jobs j WHERE sweep = ? AND family = ? AND NOT ({self._where}) LIMIT 1"
        if design["search"] != "grid" or self._database.value(sql, sweep, family):
            return {}
        return {name: Listed(dimension).size for name, dimension in design["dimensions"].items()}

    def _variables_of(self, spec: int) -> dict[str, str]:
        options = from_json(self._database.value("SELECT options FROM specs WHERE id = ?", spec))
        return dict(options.get("env", {}))

    def _inherited_setting(self, spec: int, name: str) -> str | None:
        sql = "SELECT variables FROM environments e JOIN specs s ON s.environment = e.id WHERE s.id = ?"
        value: str | None = (from_json(self._database.value(sql, spec)) or {}).get(name)
        return None if value is None or is_secret_setting(name, value) else value

    def values(self, metric: str) -> dict[int, float | None]:
        sql = f"SELECT j.id, e.value FROM jobs j, {EACH_METRIC} e WHERE {self._where} AND e.key = ?"
        return dict(self._database.rows(f"{sql} ORDER BY j.id", to_text(metric)))
