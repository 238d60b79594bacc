"""`tocsin search`, `export` and `forget`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tocsin.cli.options import AsJson, existing_parts_from, query_from, takes
from tocsin.cli.output import print_rows, progress_bars, replacing, say
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from tocsin.storage.store import Query

app = typer.Typer()


class Format(StrEnum):
    """What `export` can write."""

    JSONL = "jsonl"
    CSV = "csv"
    XLSX = "xlsx"
    CORRECTIONS = "corrections"


@app.command()
@takes(parts=existing_parts_from, query=query_from)
def search(
    parts: Parts,
    query: "Query",
    text: Annotated[
        list[str] | None, Argument(metavar="WORDS", help='Words, or a "quoted phrase".')
    ] = None,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many of the newest to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest stored posts that have all the words and pass the filters."""
    from msgspec.structs import replace

    from tocsin.analysis.export import flat_record

    query = replace(query, words=" ".join([query.words, *(text or ())]).strip())
    records = [flat_record(entry) for entry in parts.store.search(query, limit=limit)]
    print_rows(records, as_json=as_json, columns=("created_at", "key", "techniques", "text"))
    if len(records) == limit and (total := _total(parts, query)) > limit:
        say(f"These are the newest {limit:,} of {total:,}: raise --limit, or use tocsin export.")


@app.command()
@takes(parts=existing_parts_from, query=query_from)
def export(
    parts: Parts,
    query: "Query",
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The file to write; its extension sets the format."),
    ] = None,
    format_: Annotated[
        Format | None, Option("--format", help="corrections: analysts' labels, for tocsin train.")
    ] = None,
    _json: Annotated[bool, Option("--json", hidden=True)] = False,
) -> None:
    """Write every stored post that passes the filters, with its analysis, oldest first."""
    import msgspec

    from tocsin.analysis.export import correction_records, csv_lines, flat_record, write_xlsx
    from tocsin.storage.entries import Field

    by_extension = {".csv": Format.CSV, ".xlsx": Format.XLSX}
    format_ = format_ or by_extension.get(output.suffix.lower() if output else "", Format.JSONL)
    if format_ is Format.XLSX and not output:
        raise ConfigError("A workbook needs a file: pass --output posts.xlsx.")
    if format_ is Format.CORRECTIONS:
        query = query.where(Field.CORRECTED, "yes")
    total = _total(parts, query)
    with progress_bars() as bars, replacing(output) as file:
        entries = parts.store.scan(query)
        shown = entries if file.isatty() else bars.track(entries, total, description="Exporting")
        corrections = format_ is Format.CORRECTIONS
        records = correction_records(shown) if corrections else map(flat_record, shown)
        if format_ is Format.XLSX:
            write_xlsx(records, file)
        elif format_ is Format.CSV:
            file.writelines(line.encode() for line in csv_lines(records))
        else:
            file.writelines(msgspec.json.encode(record) + b"\n" for record in records)
    if output or not total:
        say(f"Exported {total:,} posts to {output}." if output else "Nothing matches.")


@app.command()
@takes(parts=existing_parts_from)
def forget(
    parts: Parts,
    posts: Annotated[
        list[str] | None, Argument(metavar="POST", help="A post's key, id or link.")
    ] = None,
    author: Annotated[
        list[str] | None, Option(help="An account, by its name on its platform or its pseudonym.")
    ] = None,
    author_of: Annotated[list[str] | None, Option(help="The account that wrote this post.")] = None,
    platform: Annotated[str, Option(help="Where, if the store cannot tell.")] = "",
) -> None:
    """Remove posts, or all of an account's, for good. No replay or source brings them back."""
    from tocsin.cli.forgetting import Forgetter
    from tocsin.ingest.files.identity import platform_named

    forgetter = Forgetter(parts.store, parts.pseudonyms, platform_named(platform) or None)
    deletions = [
        *forgetter.posts(list(filter(None, posts or ()))),
        *map(forgetter.author, filter(None, author or ())),
        *forgetter.authors_of(list(filter(None, author_of or ()))),
    ]
    if not deletions:
        raise ConfigError("Name a post by its key, id or link, or pass --author or --author-of.")
    forgotten = forgetter.forget(deletions)
    print(f"Posts removed: {forgotten.posts:,}. Rejected records erased: {forgotten.rejects:,}.")
    say("What you named will be kept out from now on.")


def _total(parts: Parts, query: "Query") -> int:
    return int(parts.store.count(query).values.sum())
