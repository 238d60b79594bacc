"""The filter bar: from an address to the posts that it means, and back."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import fastapi
from msgspec.structs import replace

from tocsin.analysis.filters import query_of
from tocsin.analysis.periods import floor, span_of, step_for
from tocsin.config.section import duration_of
from tocsin.dashboards.desk import Desk
from tocsin.errors import ConfigError
from tocsin.storage.entries import Field
from tocsin.storage.store import Query

DEFAULT_PERIOD = "7d"
ALL_TIME = "all"
YEARS = range(1900, 2200)

Parameters = Mapping[str, Sequence[str]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Selection:
    """The posts that a reader has chosen, over a period with both ends known."""

    desk: Desk
    query: Query
    since: datetime
    until: datetime
    step: timedelta
    zone: tzinfo
    parameters: Parameters
    """The same choice as an address holds it, where a period such as `7d` moves with the data."""
    empty_store: bool

    @property
    def before(self) -> Query:
        """The same filters over the period of the same length that ends where this one starts."""
        return self.query.between(self.since - (self.until - self.since), self.since)

    @cached_property
    def unread(self) -> bool:
        """Whether there are posts but no model read any, so that finding nothing says nothing."""
        store = self.desk.store
        read = store.count(self.query, by=[Field.FLAGGED]).groups
        return not read and bool(store.count(self.query).values.any())

    def link(self, path: str, **changes: object) -> str:
        """Return an address with these filters, some changed. None takes one away."""
        return address(path, {**self.parameters, **changes})


def select(desk: Desk, query: Query, zone: tzinfo, *, moving: bool) -> Selection:
    """Settle a query's period. A `moving` one starts on a whole step, no earlier than the data."""
    span = span_of(desk.store)
    first, last = span or (datetime.now(UTC),) * 2
    since = query.since or first
    since = max(since, first) if moving else since
    until = query.until or max(last, since + timedelta(seconds=1))
    since = min(since, until - timedelta(seconds=1))
    if since.year not in YEARS or until.year not in YEARS:
        raise ConfigError(f"Choose a period within the years {YEARS[0]} to {YEARS[-1]}.")
    step = step_for(since, until)
    start = floor(since, step, zone) if moving else since
    return Selection(
        desk=desk,
        query=query.between(start, until),
        since=max(start, min(first, since)),
        until=until,
        step=step,
        zone=zone,
        parameters=parameters_of(query),
        empty_store=span is None,
    )


def parameters_of(query: Query) -> dict[str, list[str]]:
    """Return a query as the parameters of an address."""
    single = {
        "since": query.since and query.since.isoformat().replace("+00:00", "Z"),
        "until": query.until and query.until.isoformat().replace("+00:00", "Z"),
        "words": query.words,
        "analysed": None if query.analysed is None else str(query.analysed).lower(),
    }
    given = {name: [value] for name, value in single.items() if value}
    return given | {str(field): list(values) for field, values in query.having.items()}


def address(path: str, parameters: Mapping[str, object]) -> str:
    """Return a path with those parameters that have a value."""
    query = urlencode({name: value for name, value in parameters.items() if value}, True, ":")
    return f"{path}?{query}" if query else path


def zone_named(name: str) -> tzinfo:
    """Return a time zone by its IANA name."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ConfigError(f"There is no time zone {name!r}: give one like Asia/Amman.") from error


def desk_of(request: fastapi.Request) -> Desk:
    """Return the desk that the app was made with."""
    desk: Desk = request.app.state.desk
    return desk


AtDesk = Annotated[Desk, fastapi.Depends(desk_of)]


def viewers_zone(
    request: fastapi.Request,
    tz: Annotated[str, fastapi.Query(description="The IANA zone that days start in.")] = "",
) -> tzinfo:
    """Return the zone that is asked for, or else the one that the browser has told us of."""
    if tz:
        return zone_named(tz)
    try:
        return zone_named(request.cookies.get("tocsin-zone", "UTC"))
    except ConfigError:  # Not the viewer's doing, and the page says which zone it shows.
        return UTC


InZone = Annotated[tzinfo, fastapi.Depends(viewers_zone)]


def _one(description: str) -> Any:
    return fastapi.Query(description=description, max_length=300)


def _any(description: str) -> Any:
    return fastapi.Query(description=f"{description} Repeat it for any of several.", max_length=30)


def _only_files(desk: Desk) -> bool:
    """Whoever replays a file wants to see the whole of it, and not just its last week."""
    marks = desk.store.coverage(None, None)
    return bool(marks) and not any(mark.live for mark in marks)


def _from_address(
    desk: AtDesk,
    zone: InZone,
    since: Annotated[str, _one("An ISO time, the data's last 12h, 7d…, or all.")] = "",
    until: Annotated[str, _one("Before this time.")] = "",
    words: Annotated[str, _one('With all these words or "phrases".')] = "",
    technique: Annotated[tuple[str, ...], _any("With this technique.")] = (),
    theme: Annotated[tuple[str, ...], _any("With this theme.")] = (),
    stance: Annotated[tuple[str, ...], _any("supports, opposes or neutral.")] = (),
    lang: Annotated[tuple[str, ...], _any("In this language, such as en.")] = (),
    platform: Annotated[tuple[str, ...], _any("From this platform.")] = (),
    term: Annotated[tuple[str, ...], _any("Collected under this term.")] = (),
    hashtag: Annotated[tuple[str, ...], _any("With this hashtag.")] = (),
    narrative: Annotated[tuple[str, ...], _any("In the narrative with this id.")] = (),
    target: Annotated[tuple[str, ...], _any("Aimed at this target.")] = (),
    aim: Annotated[tuple[str, ...], _any("With this target|technique pair.")] = (),
    kind: Annotated[tuple[str, ...], _any("original or repost.")] = (),
    flagged: Annotated[tuple[str, ...], _any("yes: with any technique; no: with none.")] = (),
    corrected: Annotated[tuple[str, ...], _any("yes: corrected by an analyst.")] = (),
    model: Annotated[tuple[str, ...], _any("Analysed by this name@version.")] = (),
    analysed: Annotated[bool | None, fastapi.Query(description="Read by a model or not.")] = None,
) -> Selection:
    given = locals()
    having = {field: [value for value in given.get(field, ()) if value] for field in Field}
    since = since or (ALL_TIME if until or _only_files(desk) else DEFAULT_PERIOD)
    query = query_of(
        desk.store,
        having,
        since=None if since == ALL_TIME else since,
        until=until,
        words=words.strip(),
        themes=desk.settings.themes,
    )
    query.phrases()  # Refuse a search for no words before any view starts on it.
    moving = since == ALL_TIME or duration_of(since) is not None
    selection = select(desk, replace(query, analysed=analysed), zone, moving=moving)
    parameters = {**selection.parameters, "since": [since]} if moving else selection.parameters
    return dataclasses.replace(selection, parameters=parameters)


Selected = Annotated[Selection, fastapi.Depends(_from_address)]
