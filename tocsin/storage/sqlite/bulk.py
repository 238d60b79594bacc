"""Statements that take many values at once.

Each statement, and each row that one returns, gives up the interpreter. While models are running,
getting it back takes far longer than SQLite takes over a row.
"""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import msgspec

ROWS_AT_ONCE = 2000
"""SQLite allows a statement 32,766 parameters."""


def json_list(values: Iterable[object]) -> str:
    """Return values as one parameter for `json_each`, which has no limit on their number."""
    return msgspec.json.encode(list(values)).decode()


def run_on(db: sqlite3.Connection, statement: str, records: Sequence[Sequence[object]]) -> None:
    """Run a statement with the records, as a list of `VALUES`, in the place of its braces."""
    for start in range(0, len(records), ROWS_AT_ONCE):
        some = records[start : start + ROWS_AT_ONCE]
        places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        db.execute(statement.format(f"VALUES {places}"), list(chain.from_iterable(some)))


def look_up(
    db: sqlite3.Connection, expression: str, values: Collection[object]
) -> list[int | None]:
    """Return what a subquery of one number gives for each `value`."""
    statement = f"SELECT json_group_array(({expression})) FROM json_each(?)"
    (found,) = db.execute(statement, (json_list(values),)).fetchone()
    return msgspec.json.decode(found, type=list[int | None])
