"""Which code each job was submitted with, and which each attempt ran."""

from __future__ import annotations

from gputui.model.code import Code
from gputui.store.database import IN_LIST, Database, from_json, id_list, to_json
from gputui.store.writer import Writer

_ADD = "INSERT INTO codes (tree, code) SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM codes WHERE code = ?2)"


def add_code(database: Database, code: Code) -> int:
    """Inside a transaction."""
    database.rows(_ADD, code["tree"], to_json(code))
    return int(database.value("SELECT id FROM codes WHERE code = ?", to_json(code)))


def read_code(database: Database, code_id: int | None) -> Code | None:
    code: Code | None = from_json(database.value("SELECT code FROM codes WHERE id = ?", code_id))
    return code


def submitted_code(database: Database, job_id: int) -> Code | None:
    return read_code(database, database.value("SELECT submitted_code FROM jobs WHERE id = ?", job_id))


def note_ran(writer: Writer, code: Code, attempt: int, ids: list[int]) -> None:
    """That attempt of each job, which may be an earlier one by now."""
    text = to_json(code)
    writer.write(_ADD, code["tree"], text)
    for table, key in (("jobs", "id"), ("attempts", "job")):
        writer.write(
            f"UPDATE {table} SET ran_code = (SELECT id FROM codes WHERE code = ?) "
            f"WHERE {key} {IN_LIST} AND attempt = ? AND started_at IS NOT NULL",
            *(text, id_list(ids), attempt),
        )


def unrecorded_starts(database: Database, ended_after: float) -> list[tuple[int, int, int, float]]:
    """For each: its job, its attempt, the code that was submitted, and its time."""
    wanted = "submitted_code IS NOT NULL AND ran_code IS NULL AND started_at IS NOT NULL"
    select = f"SELECT id, attempt, submitted_code, started_at FROM jobs WHERE {wanted} AND"
    return database.rows(f"{select} ended_at IS NULL UNION ALL {select} ended_at > ?", ended_after)


def drop_unused_codes(database: Database) -> bool:
    """Inside a transaction. True if there were any."""
    if not database.value("SELECT 1 FROM codes LIMIT 1"):
        return False
    uses = (("submitted_code", "jobs"), ("ran_code", "jobs"), ("ran_code", "attempts"))
    used = " UNION ".join(
        f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL" for column, table in uses
    )
    database.rows(f"DELETE FROM codes WHERE id NOT IN ({used})")
    return bool(database.value("SELECT changes()"))


def used_trees(database: Database) -> list[str]:
    return database.column("SELECT DISTINCT tree FROM codes")
