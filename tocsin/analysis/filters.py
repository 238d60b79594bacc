"""From filters as people type them, in a command or an address, to a `Query`."""

import re
from collections.abc import Collection, Mapping, Sequence

from tocsin.analysis.periods import parse_time
from tocsin.errors import ConfigError
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES, title_of
from tocsin.words import fold, term_name


def query_of(
    store: Store,
    having: Mapping[Field, Sequence[str] | None],
    *,
    since: str | None = None,
    until: str | None = None,
    words: str = "",
    themes: Collection[str] = (),
) -> Query:
    """Build a query, refusing a name that no post could have. `themes` are the agency's own."""
    query = Query(
        since=parse_time(since, store) if since else None,
        until=parse_time(until, store) if until else None,
        words=words,
    )
    if query.since and query.until and query.since >= query.until:
        raise ConfigError(f"The period ends ({until}) before it starts ({since}).")
    for field, values in having.items():
        query = query.where(field, *(stored_name(field, value, themes) for value in values or ()))
    return query


def stored_name(field: Field, typed: str, themes: Collection[str] = ()) -> str:
    """Return a field's value as the store spells it. A label may be given by its plain name."""
    names: dict[Field, Collection[str]] = {
        Field.TECHNIQUE: TECHNIQUES,
        Field.THEME: [*THEMES, *themes],
        Field.STANCE: STANCES,
    }
    if field in names:
        for name in names[field]:
            if _loosely(typed) in (_loosely(name), _loosely(title_of(name))):
                return name
        raise ConfigError(f"There is no {field} {typed!r}: give one of {', '.join(names[field])}.")
    if field is Field.TERM:
        return term_name(typed)
    if field is Field.HASHTAG:
        return fold(typed.strip().removeprefix("#"))
    return typed.strip().lower() if field in (Field.LANG, Field.PLATFORM) else typed


def _loosely(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold(name))
