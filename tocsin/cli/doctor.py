"""`tocsin doctor`: a real call to every part that is set up."""

from collections.abc import Callable, Iterator
from contextlib import closing
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tocsin.cli import alerts
from tocsin.cli.options import AsJson, parts_from, takes
from tocsin.cli.output import print_rows
from tocsin.cli.watch import live_sources
from tocsin.cli.wiring import FINGERPRINT, Parts
from tocsin.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.ingest.live.source import LiveSource

app = typer.Typer()

Checks = Iterator[tuple[str, Callable[[], str]]]
"""Calls, by name, that each say what they found or raise what is wrong."""


class Part(StrEnum):
    """What can be checked."""

    STORE = "store"
    MODEL = "model"
    KAFKA = "kafka"
    SOURCES = "sources"
    NOTIFICATIONS = "notifications"


@app.command()
@takes(parts=parts_from)
def doctor(
    parts: Parts,
    only: Annotated[
        list[Part] | None, typer.Argument(help="The parts to check; by default, all that are set.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check each part with a real call, and fail if any does. Nobody is notified."""
    usual = [part for part in Part if part != Part.KAFKA or parts.settings.kafka.brokers]
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Checking makes no store: until there is one, the other parts are given an empty stand-in.
        lent = parts if _has_store(parts) else parts.with_flags(data=Path(scratch))
        rows = [row for part in only or usual for row in _rows(_checks(parts, lent, part), part)]
    print_rows(rows, as_json=as_json)
    if not all(row["ok"] for row in rows):
        raise typer.Exit(1)


def _rows(checks: Checks, part: Part) -> Iterator[dict[str, object]]:
    try:
        listed = list(checks)
    except TocsinError as error:
        yield {"part": part.value, "ok": False, "found": str(error)}
        return
    for name, check in listed:
        try:
            yield {"part": name, "ok": True, "found": check()}
        except TocsinError as error:
            yield {"part": name, "ok": False, "found": str(error)}


def _checks(parts: Parts, lent: Parts, part: Part) -> Checks:
    from tocsin.ingest.terms import Terms

    match part:
        case Part.STORE:
            yield "store", partial(_store, parts)
            yield "pseudonym key", partial(_pseudonym_key, lent)
        case Part.MODEL:
            yield "model", partial(_model, parts)
        case Part.KAFKA:
            yield "kafka", partial(_kafka, parts)
        case Part.SOURCES:
            for source in live_sources(lent, Terms()):
                yield source.name, partial(_source, source)
        case Part.NOTIFICATIONS:
            yield "notifications", partial(_notifications, lent)


def _has_store(parts: Parts) -> bool:
    from tocsin.storage.sqlite.store import FILE_NAME

    return bool(parts.settings.elasticsearch.url) or (parts.settings.data / FILE_NAME).exists()


def _store(parts: Parts) -> str:
    from tocsin.storage.store import Query

    if not _has_store(parts):
        return f"None yet in {parts.settings.data}; the first replay or watch will make one"
    if describe := getattr(parts.store, "describe", None):
        return str(describe())
    return (
        f"SQLite, with {parts.store.count(Query()).totals()[()]:,} posts in {parts.settings.data}"
    )


def _pseudonym_key(parts: Parts) -> str:
    if not parts.store.state(*FINGERPRINT):  # Asking for the pseudonyms would settle it for good.
        parts.pseudonym_key()
        return "The store has none yet, and takes the first that it is written with"
    _ = parts.pseudonyms
    return "The one that the store is written with"


def _model(parts: Parts) -> str:
    from tocsin.inference.triton.protocol import try_out

    address = parts.settings.triton.address
    place = f"on Triton at {address}" if address else "in this process"
    return f"{', '.join(try_out(parts.analyser).values())}, {place}"


def _kafka(parts: Parts) -> str:
    from tocsin.stream.dead_letters import DeadLetters

    with closing(parts.kafka) as kafka:
        if not {kafka.topic, kafka.dead_topic} <= kafka.topics():
            return f"Connected; the first ingest or worker will create {kafka.topic}"
        stored = kafka.committed(kafka.topic, kafka.settings.group)
        ends = kafka.ends(kafka.topic)
        dead = sum(1 for _ in DeadLetters(kafka).waiting())
    waiting = sum(ends.values()) - sum(stored.values())
    return (
        f"{kafka.topic}: partitions {len(ends)}, records waiting {waiting:,}, dead letters {dead:,}"
    )


def _source(source: "LiveSource[Any]") -> str:
    import asyncio

    return asyncio.run(source.check())


def _notifications(parts: Parts) -> str:
    from tocsin.analysis.alerts.delivery import channels_of

    alerts.check(parts)
    names = ", ".join(channel.name for channel in channels_of(parts.settings.alerts))
    return f"Well formed: {names}; tocsin alerts test sends one" if names else "None are set"
