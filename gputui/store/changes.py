"""Adding, changing and removing jobs. Each runs inside `Writer.transaction()`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

from gputui.core.jobs import Family
from gputui.model.causes import TooManyFailures
from gputui.model.errors import QueueError
from gputui.model.option_types import AUTO, Command, Options
from gputui.model.options import is_piped, without
from gputui.model.plan import Plan, PlannedSweep, is_searched, job_count
from gputui.model.requests import Submitter
from gputui.model.states import HELD, QUEUED
from gputui.store.database import IN_LIST, Database, Row, from_json, id_list, to_json, to_text
from gputui.store.lineage import essence
from gputui.store.loading import ENDING
from gputui.store.writer import Writer

RECOVERED = "recovered"  # the key of a family
_MANY_SPECS = 1000  # from here on, two statements for all of them beat two for each


def _digest(value: object) -> bytes:
    return blake2b(ascii(value).encode(), digest_size=12).digest()


def _environment_id(database: Database, submitter: Submitter) -> int:
    digest = _digest(submitter)
    found: int | None = database.value("SELECT id FROM environments WHERE digest = ?", digest)
    return found or database.insert(
        "INSERT INTO environments (digest, variables, umask, allowance) VALUES (?, ?, ?, ?)",
        *(digest, to_json(submitter["environment"]), submitter["umask"], to_json(submitter["allowance"])),
    )


def _spec_text(options: Options) -> str | bytes | None:
    return to_json(dict(sorted(without(options, ("priority", "hold", "tag")).items())))


def _spec_id(database: Database, environment: int, options: Options) -> int:
    text = _spec_text(options)
    found: int | None = database.value(
        "SELECT id FROM specs WHERE environment = ? AND options = ?", environment, text
    )
    return found or database.insert(
        "INSERT INTO specs (environment, options) VALUES (?, ?)", environment, text
    )


def add_specs(database: Database, groups: list[Options], submitter: Submitter) -> list[int]:
    """Return the id under which each group's options are stored, with the submitter's environment."""
    environment = _environment_id(database, submitter)
    if len(groups) < _MANY_SPECS:
        return [_spec_id(database, environment, options) for options in groups]
    texts = list(map(_spec_text, groups))
    rows = ((environment, text) for text in texts)
    database.insert_many("INSERT OR IGNORE INTO specs (environment, options)", rows)
    ids = dict.fromkeys(texts, 0)
    for text, spec in database.stream("SELECT options, id FROM specs WHERE environment = ?", environment):
        if text in ids:
            ids[text] = spec
    return [ids[text] for text in texts]


def _sweep_id(database: Database, sweep: PlannedSweep) -> int:
    name = to_text(sweep["name"])
    database.rows(
        "INSERT INTO sweeps (name, metric, pick) VALUES (?, ?, ?) ON CONFLICT (name) "
        "DO UPDATE SET metric = ifnull(excluded.metric, metric), pick = ifnull(excluded.pick, pick)",
        *(name, to_text(sweep["metric"]), sweep["pick"]),
    )
    return int(database.value("SELECT id FROM sweeps WHERE name = ?", name))


def _add_sweep(writer: Writer, sweep: PlannedSweep, key: str, lineage: str) -> tuple[int, str]:
    """Return its id, and the key of the family that its jobs are."""
    database, design = writer.database, sweep["design"]
    sweep_id = _sweep_id(database, sweep)
    if extension := sweep["extends"]:
        key = extension["family"]
        if database.value("SELECT max(id) FROM jobs WHERE sweep = ?", sweep_id) != extension["last_job"]:
            raise QueueError(f"the sweep {sweep['name']} has changed meanwhile; try again")
    else:
        family = Family(key, sweep["max_parallel"], sweep["max_failures"], sweep["budgets"])
        family.stopping, family.searches = sweep["stopping"], is_searched(sweep)
        family.lineage = lineage
        writer.remember(family)
    if design:
        database.rows("INSERT OR REPLACE INTO designs VALUES (?, ?, ?)", key, sweep_id, to_json(design))
    return sweep_id, key


def command_family(command: Command, cwd: str) -> str:
    return f"command:{_digest((command, cwd)).hex()}"


def add_gate(database: Database, label: str, success: bool, members: Iterable[int]) -> int:
    gate = database.insert("INSERT INTO gates (label, success) VALUES (?, ?)", to_text(label), success)
    database.many("INSERT OR IGNORE INTO members (gate, job) VALUES (?, ?)", ((gate, job) for job in members))
    return gate


def add_jobs(
    writer: Writer,
    plan: Plan,
    referred: dict[str, list[int]],
    specs: list[int],
    codes: list[int | None],
    next_turn: Callable[[], int],
    now: float,
) -> range:
    """`referred` has the jobs that each gate's reference means; `specs` and `codes` are stored ids."""
    database = writer.database
    first = (database.value("SELECT seq FROM sqlite_sequence WHERE name = 'jobs'") or 0) + 1
    groups = [
        (
            HELD if group["options"].get("hold") else QUEUED,
            group["options"].get("priority", 0),
            to_json(group["options"].get("tag") or None),
            spec,
        )
        for group, spec in zip(plan["groups"], specs, strict=True)
    ]
    trials: list[list[int]] = [[] for _ in plan["sweeps"]]
    for position, number in enumerate(plan["jobs"]["sweep"]):
        if number is not None:
            trials[number].append(position)
    sweeps = [
        _add_sweep(writer, sweep, f"sweep:{first}.{n}", f"like:{_digest(essence(plan, trials[n])).hex()}")
        for n, sweep in enumerate(plan["sweeps"])
    ]

    def rows() -> Iterator[Row]:
        jobs = plan["jobs"]
        own_fields = zip(jobs["name"], jobs["command"], jobs["cwd"], jobs["env"], jobs["params"], strict=True)
        for position, (name, command, cwd, env, params) in enumerate(own_fields):
            group, sweep = jobs["group"][position], jobs["sweep"][position]
            kind = (None, command_family(command, cwd)) if sweep is None else sweeps[sweep]
            own = to_text(name), to_json(command), to_text(cwd), to_json(env or None), to_json(params or None)
            code = plan["code_of"][position] if codes else None
            yield (
                first + position,
                *groups[group],
                *kind,
                next_turn(),
                now,
                *own,
                None if code is None else codes[code],
            )

    database.insert_many(
        "INSERT INTO jobs (id, state, priority, tags, spec, sweep, family, turn, submitted_at, "
        "name, command, cwd, env, params, submitted_code)",
        rows(),
    )
    for sweep, (sweep_id, key) in zip(plan["sweeps"], sweeps, strict=True):
        if is_searched(sweep):
            sql = "UPDATE jobs SET undrawn = 1 WHERE sweep = ? AND family = ? AND id >= ? AND params IS NULL"
            database.rows(sql, sweep_id, key, first)
        if sweep["extends"]:
            sql = "INSERT INTO waiters SELECT ?, id FROM jobs WHERE sweep = ? AND id >= ?"
            database.many(sql, ((gate, sweep_id, first) for gate in sweep["extends"]["gates"]))
    for group, spec in zip(plan["groups"], specs, strict=True):
        if "best_of" in group["options"]:
            database.rows("UPDATE jobs SET undrawn = 1 WHERE spec = ? AND id >= ?", spec, first)
    gates = []
    for gate in plan["gates"]:
        members = [*(first + index for index in gate["members"]), *referred.get(gate["reference"] or "", ())]
        gates.append(add_gate(database, gate["label"], gate["success"], members))
    waiting = ((gates[gate], job) for job, own in enumerate(plan["jobs"]["gates"], first) for gate in own)
    database.many("INSERT OR IGNORE INTO waiters VALUES (?, ?)", waiting)
    return range(first, first + job_count(plan))


def set_options(writer: Writer, job_id: int, options: Options) -> None:
    sql = "SELECT spec, environment FROM jobs JOIN specs ON specs.id = spec WHERE jobs.id = ?"
    [(before, environment)] = writer.database.rows(sql, job_id)
    writer.set(job_id, spec=_spec_id(writer.database, environment, options))
    _drop_unused_specs(writer.database, [before])


def set_auto(database: Database, ids: list[int]) -> None:
    listed = id_list(ids)
    sql = f"SELECT id, environment, options FROM specs WHERE id IN (SELECT spec FROM jobs WHERE id {IN_LIST})"
    specs = database.rows(sql, listed)
    for before, environment, text in specs:
        options = without(from_json(text), ("jobs_per_gpu",)) | {"gpu_memory": AUTO}
        after = _spec_id(database, environment, options)
        database.rows(f"UPDATE jobs SET spec = ? WHERE spec = ? AND id {IN_LIST}", after, before, listed)
    _drop_unused_specs(database, [before for before, _, _ in specs])


def replace_gates(database: Database, ids: list[int], success: bool, gates: list[int]) -> None:
    database.rows(
        f"DELETE FROM waiters WHERE job {IN_LIST} AND (SELECT success FROM gates WHERE id = gate) = ?",
        *(id_list(ids), success),
    )
    database.many("INSERT INTO waiters VALUES (?, ?)", ((gate, job) for gate in gates for job in ids))


def skipped_by_limit(database: Database, ids: list[int]) -> list[int]:
    """Return the siblings of these jobs that `max_failures` kept from running."""
    return database.column(
        "WITH limited AS (SELECT DISTINCT sweep, family FROM jobs JOIN families ON key = family "
        f"WHERE id {IN_LIST} AND max_failures IS NOT NULL) "
        "SELECT id FROM limited JOIN jobs USING (sweep, family) "
        f"WHERE stop_cause = '{TooManyFailures.kind}' ORDER BY id",
        id_list(ids),
    )


def unstarted(database: Database, ids: list[int]) -> list[int]:
    sql = f"SELECT id FROM jobs WHERE id {IN_LIST} AND attempt = 1 AND started_at IS NULL"
    return database.column(sql, id_list(ids))


def recovered(database: Database, ids: list[int]) -> list[int]:
    """Return those that were put back from a keeper's journal, which does not hold enough to run them
    again.
    """
    return database.column(f"SELECT id FROM jobs WHERE id {IN_LIST} AND family = ?", id_list(ids), RECOVERED)


def piped(database: Database, ids: list[int]) -> list[int]:
    sql = (
        "SELECT jobs.id, options FROM jobs JOIN specs ON specs.id = spec "
        f"WHERE jobs.id {IN_LIST} AND instr(options, 'caller')"
    )
    return [job_id for job_id, options in database.rows(sql, id_list(ids)) if is_piped(from_json(options))]


def highest_priority(database: Database, other_than: list[int]) -> int | None:
    """Return the highest priority among the other queued jobs."""
    priority: int | None = database.value(
        "SELECT priority FROM jobs WHERE ended_at IS NULL AND state = 'queued' "
        f"AND id NOT {IN_LIST} ORDER BY priority DESC LIMIT 1",
        id_list(other_than),
    )
    return priority


def remove(database: Database, ids: list[int]) -> None:
    listed = id_list(ids)
    specs = database.column(f"SELECT DISTINCT spec FROM jobs WHERE id {IN_LIST}", listed)
    families = database.rows(f"SELECT DISTINCT sweep, family FROM jobs WHERE id {IN_LIST} AND sweep", listed)
    gates = id_list(database.column(f"SELECT DISTINCT gate FROM waiters WHERE job {IN_LIST}", listed))
    database.rows(
        f"UPDATE members SET last_state = (SELECT {ENDING} FROM jobs WHERE id = job) WHERE job {IN_LIST}",
        listed,
    )
    for table, key in (("attempts", "job"), ("attempt_curves", "job"), ("waiters", "job"), ("jobs", "id")):
        database.rows(f"DELETE FROM {table} WHERE {key} {IN_LIST}", listed)
    for table, key in (("members", "gate"), ("gates", "id")):
        unused = f"NOT EXISTS (SELECT 1 FROM waiters w WHERE w.gate = {table}.{key})"
        database.rows(f"DELETE FROM {table} WHERE {key} {IN_LIST} AND {unused}", gates)
    database.rows("DELETE FROM tallies WHERE count = 0")
    database.rows("DELETE FROM sweeps WHERE id NOT IN (SELECT sweep FROM tallies)")
    database.many(
        "DELETE FROM families WHERE key = ?2 "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE sweep = ?1 AND family = ?2)",
        families,
    )
    database.rows(
        "DELETE FROM designs WHERE NOT EXISTS "
        "(SELECT 1 FROM jobs WHERE sweep = designs.sweep AND family = designs.family)"
    )
    _drop_unused_specs(database, specs)


def _drop_unused_specs(database: Database, specs: list[int]) -> None:
    """Their environments go too, since the tokens in them should not outlast the jobs."""
    listed = id_list(specs)
    environments = id_list(database.column(f"SELECT environment FROM specs WHERE id {IN_LIST}", listed))
    database.rows(
        f"DELETE FROM specs WHERE id {IN_LIST} AND NOT EXISTS (SELECT 1 FROM jobs WHERE spec = specs.id)",
        listed,
    )
    database.rows(
        f"DELETE FROM environments WHERE id {IN_LIST} "
        "AND NOT EXISTS (SELECT 1 FROM specs WHERE environment = environments.id)",
        environments,
    )
