"""A `Query` as SQL over the `facts` table."""

from typing import NamedTuple

from tocsin.storage.sqlite.bulk import json_list
from tocsin.storage.sqlite.encoding import (
    POST_FIELDS,
    SECOND,
    SERIAL_BITS,
    author_number,
    first_id,
)
from tocsin.storage.store import Query
from tocsin.storage.times import micros

CREATED = f"((facts.id >> {SERIAL_BITS}) * {SECOND} + facts.microsecond)"
"""A post's time of creation in microseconds, as an SQL expression."""

_FIRST, _LAST = -(2**55), 2**58
_ANY_OF = "field = ? AND value IN (SELECT value FROM json_each(?))"


class Selection(NamedTuple):
    """The parts of a statement that picks a query's posts."""

    tables: str
    conditions: str
    parameters: list[object]
    id: str
    """The id column of the leading table; ordering by it needs no sort."""


def period_of(query: Query) -> tuple[int, int]:
    """Return a query's period in microseconds, with far-off ends where it has none."""
    return (
        micros(query.since) if query.since else _FIRST,
        micros(query.until) if query.until else _LAST,
    )


def needs_posts(query: Query) -> bool:
    """Say whether a query asks about anything that roll-ups do not hold."""
    return bool(query.phrases() or query.author or POST_FIELDS.intersection(query.having))


def select(query: Query, profiles: bytes | None, period: tuple[int, int]) -> Selection:
    """Pick a query's posts within a period, leading with the narrowest index that it can use.

    `profiles` has a byte for each profile, which is 1 if the query allows it.
    """
    since, until = period
    narrow = {field: values for field, values in query.having.items() if field in POST_FIELDS}
    ends = first_id(since), first_id(until + SECOND - 1)
    phrases = query.phrases()
    tables, id_ = "facts", "facts.id"
    conditions: list[str] = []
    parameters: list[object] = []

    def require(condition: str, *values: object) -> None:
        conditions.append(condition)
        parameters.extend(values)

    if phrases:
        tables, id_ = "words CROSS JOIN facts ON facts.id = words.rowid", "words.rowid"
        choices = (" OR ".join(f'"{one}"' for one in spellings) for spellings in phrases)
        require("words MATCH ?", " AND ".join(f"({choice})" for choice in choices))
    for field, values in narrow.items():
        # Under a text search the unary plus keeps this a check, rather than a search for each id.
        column = "+facts.id" if phrases else "facts.id"
        ids = f"SELECT id FROM post_facets INDEXED BY post_facets_by_value WHERE {_ANY_OF}"
        require(f"{column} IN ({ids} AND id >= ? AND id < ?)", field, json_list(values), *ends)
    if query.author:
        require("facts.author = ?", author_number(query.author))
    require(f"{id_} >= ? AND {id_} < ?", *ends)
    if since % SECOND or until % SECOND:
        require(f"{CREATED} >= ? AND {CREATED} < ?", since, until)
    if profiles is not None:
        require("substr(?, facts.profile + 1, 1) = x'01'", profiles)
    return Selection(tables, " AND ".join(conditions), parameters, id_)
