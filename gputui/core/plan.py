"""A submission as plain data: what job files and `add` produce, and what the scheduler is sent.

Whatever jobs have in common is held once and referred to by its position in a list.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    class Group(TypedDict):
        """Options that jobs share: the parsed job options that are not in a PlannedJob, Gate or Sweep.

        `gpu_memory` may be 0 here (share freely). Two more keys come from sbatch scripts: `script`,
        the text that the job's `[shell, path]` command runs in place of the file as it is by then,
        and `sbatch_script`, true for a job that expects Slurm's variables and `srun`.
        """

        options: dict[str, Any]
        where: str  # "jobs.yaml:3", to put before an error; may be empty

    class Sweep(TypedDict):
        name: str
        metric: str | None
        max_parallel: int | None
        max_failures: int | None
        budgets: dict[str, int] | None  # GPU id to the MiB that these jobs may book on it together

    class Gate(TypedDict):
        """Something to wait for: jobs of this plan, or jobs already in the queue."""

        label: str  # as in "after LABEL"
        success: bool  # they must succeed, not merely end
        members: list[int]  # positions in the plan's jobs
        reference: str | None  # or an id, range or name in the queue
        where: str

    PlannedJob = tuple[
        str | None,  # name
        str | list[str],  # command
        str,  # cwd, absolute
        dict[str, str] | None,  # variables set on top of the submitter's environment
        dict[str, str] | None,  # params, spelled as given
        int,  # group
        int | None,  # sweep
        tuple[int, ...],  # gates
    ]

    class Plan(TypedDict):
        jobs: list[PlannedJob]
        groups: list[Group]
        sweeps: list[Sweep]
        gates: list[Gate]
        notices: list[str]


MOST_JOBS = 1_000_000


def empty_plan() -> Plan:
    return {"jobs": [], "groups": [], "sweeps": [], "gates": [], "notices": []}
