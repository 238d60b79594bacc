"""The cluster's processes: `tocsin ingest`, `worker`, `monitor`, `triton` and `dead-letters`."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tocsin.cli import alerts
from tocsin.cli.options import AsJson, ModelName, parts_from, takes
from tocsin.cli.output import print_rows, say
from tocsin.cli.watch import SourceNames, TermTexts, live_sources, terms_to_watch
from tocsin.cli.wiring import Parts

if TYPE_CHECKING:
    from tocsin.cli.running import Job, Tally
    from tocsin.ingest.source import Source
    from tocsin.ingest.terms import Terms
    from tocsin.records import Event

app = typer.Typer()
dead_letters = typer.Typer(no_args_is_help=True, help="Records that a worker could not take in.")
app.add_typer(dead_letters, name="dead-letters")

_SHOWN_CHARACTERS = 80


@app.command()
@takes(parts=parts_from)
def ingest(parts: Parts, texts: TermTexts = None, source: SourceNames = None) -> None:
    """Send the live sources' matching posts to Kafka."""
    from tocsin.cli.running import Tally

    kafka, terms = parts.kafka, terms_to_watch(parts, texts)
    sources = live_sources(parts, terms, names=source)
    _run(parts, lambda: send_in(parts, sources, terms, Tally()), kafka=kafka.topics)


async def send_in(
    parts: Parts,
    sources: "Sequence[Source]",
    terms: "Terms",
    tally: "Tally",
    on_progress: Callable[[], None] = lambda: None,
) -> None:
    """Run sources into Kafka until they end. The tally's `added` is what Kafka acknowledged."""
    from tocsin.cli.running import positions
    from tocsin.ingest.intake import Intake
    from tocsin.records import Post, Reject
    from tocsin.stream.batching import batches
    from tocsin.stream.producer import produce

    def on_sent(events: "Sequence[Event]") -> None:
        tally.read, tally.unmatched = intake.read, intake.unmatched
        tally.added += sum(isinstance(event, Post) for event in events)
        tally.rejected += sum(isinstance(event, Reject) for event in events)
        on_progress()

    with closing(parts.kafka) as kafka:
        intake = Intake(terms, parts.pseudonyms)
        kafka.create_topics(parts.settings.retention)
        await produce(batches(sources, intake, positions(parts.store)), kafka, parts.store, on_sent)
    on_sent([])


@app.command()
@takes(parts=parts_from)
def worker(
    parts: Parts,
    drain: Annotated[
        bool, Option("--drain", help="Exit once all that is now in Kafka has been stored.")
    ] = False,
    reprocess_from: Annotated[
        str | None,
        Option(
            help="Go again through what Kafka has received since this ISO time, or in the last "
            "12h, 7d…, then exit. The other workers go on."
        ),
    ] = None,
) -> None:
    """Analyse and store the posts in Kafka. Run as many as you need."""
    from tocsin.analysis.periods import parse_time
    from tocsin.config.section import duration_of
    from tocsin.inference.triton.protocol import try_out
    from tocsin.stream.worker import Worker

    with closing(parts.kafka) as kafka:
        since = None
        if reprocess_from is not None:
            age = duration_of(reprocess_from)
            since = datetime.now(UTC) - age if age else parse_time(reprocess_from, parts.store)
        kafka.create_topics(parts.settings.retention)
        one = Worker(kafka, parts.analyser, parts.store)
        job = partial(one.reprocess, since) if since else partial(one.run, drain=drain)
        ended = _run(parts, job, kafka=kafka.topics, model=partial(try_out, parts.analyser))
    say(f"Went through {one.records:,} records.")
    if (drain or since) and not ended:
        raise typer.Exit(130)


@app.command()
@takes(parts=parts_from)
def monitor(parts: Parts) -> None:
    """Run narratives, alerts and retention over the store. A second monitor stands by."""
    from tocsin.cli.running import keep_watch
    from tocsin.stream import metrics

    alerts.check(parts)
    one = parts.monitor(notify=True)
    metrics.LEADING.set_function(lambda: one.leading)
    _run(parts, lambda: keep_watch(one))


def _run(parts: Parts, job: "Callable[[], Job]", **probes: Callable[[], object]) -> bool:
    """Run a process's job beside its metrics; say whether it ended, rather than being stopped."""
    from tocsin.analysis.monitor import LEASE_RECORD
    from tocsin.cli.running import run_together
    from tocsin.stream import metrics

    store = parts.store
    probes["store"] = lambda: store.state(*LEASE_RECORD)
    with suppress(KeyboardInterrupt), metrics.serving(parts.settings.metrics, probes):
        run_together(job())
        return True
    return False


def _serving(help_: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = Option(
        help=help_, exists=True, dir_okay=False, rich_help_panel="Serving"
    )
    return option


@app.command()
@takes(parts=parts_from)
def triton(
    parts: Parts,
    folder: Annotated[Path, Argument(help="The model repository to write.")],
    model: ModelName = None,
    gpu: Annotated[bool, Option("--gpu", help="Run on a GPU, by default with roberta.")] = False,
    serve: Annotated[
        bool, Option("--serve", help="Then start Triton on it, installing one if there is none.")
    ] = False,
    host: Annotated[str, _serving("The IP address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _serving("The port for gRPC.")] = 8001,
    cert: Annotated[Path | None, _serving("The server's PEM certificate, for TLS.")] = None,
    key: Annotated[Path | None, _serving("Its PEM private key.")] = None,
    client_ca: Annotated[Path | None, _serving("Admit only clients that this CA signed.")] = None,
) -> None:
    """Write a model repository for Triton, and if asked start a server on it."""
    from tocsin.inference.triton import repository, server

    settings = parts.settings
    api_key = settings.triton.api_key
    listening = server.Listening(
        host, port, api_key.get_secret_value() if api_key else None, cert, key, client_ca
    )
    usual = "roberta" if gpu and "model" not in settings.model_fields_set else settings.model
    card = repository.write_repository(folder, model or usual, gpu=gpu)
    say(f"Wrote {', '.join(card.versions.values())} to {folder}.")
    if serve:
        server.serve(folder, listening, settings.metrics)


@dead_letters.command("list")
@takes(parts=parts_from)
def list_dead_letters(parts: Parts, as_json: AsJson = False) -> None:
    """List the dead letters that have not been sent again, each with its reason."""
    from tocsin.stream.dead_letters import DeadLetters

    with closing(parts.kafka) as kafka:
        kafka.create_topics(parts.settings.retention)
        shown = None if as_json else _SHOWN_CHARACTERS
        rows = [
            {
                "at": letter.at,
                "where": letter.where,
                "reason": letter.reason,
                "record": (letter.value or b"").decode(errors="backslashreplace")[:shown],
            }
            for letter in DeadLetters(kafka).waiting()
        ]
    print_rows(rows, as_json=as_json, empty="There are no dead letters.")


@dead_letters.command()
@takes(parts=parts_from)
def resend(parts: Parts) -> None:
    """Send the dead letters to the workers again. One that fails again comes back."""
    from tocsin.stream.dead_letters import DeadLetters

    with closing(parts.kafka) as kafka:
        kafka.create_topics(parts.settings.retention)
        say(f"Dead letters sent again: {DeadLetters(kafka).resend():,}.")
