"""The jobs of a dry run, each made only when it is looked at: there may be a million."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gputui.store.records import Record, planned_record

if TYPE_CHECKING:
    from gputui.core.plan import Plan


class PlannedJobs:
    def __init__(self, plan: Plan, settled: list[dict[str, Any]]) -> None:
        """`settled` has each group's options as the scheduler would store them."""
        self._plan, self._settled = plan, settled

    def __len__(self) -> int:
        return len(self._plan["jobs"])

    def __getitem__(self, index: int) -> Record:
        name, command, cwd, _, params, group, sweep, _ = self._plan["jobs"][index]
        record = planned_record(self._settled[group])
        record.update(name=name, command=command, cwd=cwd, params=params or {})
        if sweep is not None:
            record.update(
                sweep=self._plan["sweeps"][sweep]["name"], metric=self._plan["sweeps"][sweep]["metric"]
            )
        return record

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))
