"""Whom the techniques are aimed at: the target × technique table."""

from collections import Counter
from dataclasses import dataclass

from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store


@dataclass(frozen=True)
class Target:
    """One object of propaganda, under the name that all its spellings fold to."""

    name: str
    posts: int
    """Originals that aim any technique at it."""
    authors: int
    techniques: dict[str, int]
    """Originals that aim each technique at it, commonest first."""


@dataclass(frozen=True)
class TargetTable:
    """The rows and columns of the table, commonest first."""

    targets: list[Target]
    techniques: list[str]


def targets(store: Store, query: Query, *, top: int = 20) -> TargetTable:
    """Count the techniques aimed at the commonest targets in a query's originals."""
    asked = query.having.get(Field.TARGET, ())
    counts = store.count(query.originals(), by=[Field.TARGET], top=None if asked else top).totals()
    posts = {name: count for (name,), count in counts.items() if not asked or name in asked}
    if not posts:
        return TargetTable([], [])
    aimed = query.originals().where(Field.TARGET, *posts)
    authors = store.count(aimed, by=[Field.TARGET], authors=True).totals()
    rows = {name: Target(name, count, authors.get((name,), 0), {}) for name, count in posts.items()}
    columns: Counter[str] = Counter()
    for (aim,), count in store.count(aimed, by=[Field.AIM]).totals().items():
        name, _, technique = aim.rpartition("|")
        if name in rows:
            rows[name].techniques[technique] = count
            columns[technique] += count
    return TargetTable(list(rows.values()), [technique for technique, _ in columns.most_common()])
