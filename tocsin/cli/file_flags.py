"""The flags that say how to read a file, for every command that reads one."""

from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from tocsin.ingest.files.layout import Layout

Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="CSV, XLSX, JSON, plain text or an export; - for a pipe."),
]

_DELIMITERS = {"tab": "\t", "\\t": "\t"}


def _flag(help_: str, *names: str) -> Any:
    return Option(*names, help=help_, rich_help_panel="Files")


def layout_from(
    text_column: Annotated[
        list[str] | None,
        _flag("By name or number. a+b joins two; repeat it to take the first that is filled."),
    ] = None,
    id_column: Annotated[list[str] | None, _flag("The post's id; '' for none.")] = None,
    lang_column: Annotated[list[str] | None, _flag("The language's code.")] = None,
    no_header: Annotated[bool, _flag("The first row is a post.", "--no-header")] = False,
    plain: Annotated[bool, _flag("Each line is a post's text.", "--plain")] = False,
    delimiter: Annotated[str | None, _flag("The character between cells, or tab.")] = None,
    encoding: Annotated[str | None, _flag("If not UTF-8 or UTF-16: cp1252, cp1256…")] = None,
    sheet: Annotated[str | None, _flag("The one sheet of a workbook to read.")] = None,
) -> "Layout":
    """Read the flags that find a file's texts."""
    from tocsin.ingest.files.layout import Layout

    delimiter = _DELIMITERS.get(delimiter or "", delimiter)
    if delimiter and (len(delimiter) > 1 or delimiter in '"\r\n'):
        raise ConfigError(f"--delimiter takes one character, or tab, not {delimiter!r}.")
    try:
        b" ".decode(encoding or "utf-8", "ignore")
    except (LookupError, UnicodeError) as error:
        raise ConfigError(f"There is no encoding {encoding!r}: try cp1252 or cp1256.") from error
    return Layout(
        columns=_given(text=text_column, id=id_column, lang=lang_column),
        header=not no_header,
        plain=plain,
        delimiter=delimiter,
        encoding=encoding,
        sheet=sheet,
    )


def dated_layout_from(
    layout: "Layout",
    time_column: Annotated[list[str] | None, _flag("When it was posted; '' for none.")] = None,
    author_column: Annotated[list[str] | None, _flag("Who posted it; '' for none.")] = None,
    url_column: Annotated[list[str] | None, _flag("The link to it; '' for none.")] = None,
    date_format: Annotated[str | None, _flag("dmy, mdy, ymd, or like '%d.%m.%Y %H:%M'.")] = None,
    timezone: Annotated[str | None, _flag("Of times that have none: Asia/Amman, +03:00.")] = None,
    platform: Annotated[str | None, _flag("Where a table's posts are from.")] = None,
    covers: Annotated[
        str | None, _flag("When its collector was listening: FROM..TO, or all for no gaps.")
    ] = None,
) -> "Layout":
    """Add the flags that make posts of those texts."""
    from dataclasses import replace

    from tocsin.ingest.files.identity import platform_named
    from tocsin.ingest.files.times import ORDERS

    if date_format and date_format not in ORDERS and "%" not in date_format:
        raise ConfigError("--date-format takes dmy, mdy, ymd, or a pattern like '%d.%m.%Y %H:%M'.")
    zone = _zone(timezone) if timezone else None
    return replace(
        layout,
        columns={
            **layout.columns,
            **_given(time=time_column, author=author_column, url=url_column),
        },
        date_format=date_format,
        zone=zone,
        platform=platform_named(platform or "") or None,
        covers=_period(covers, zone) if covers and covers != "all" else None,
        gaps=not covers,
    )


def _given(**columns: list[str] | None) -> dict[str, list[str]]:
    return {role: names for role, names in columns.items() if names}


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        if name.startswith(("+", "-")):
            return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ConfigError(
            f"There is no time zone {name!r}: write it as Europe/Paris, or +03:00."
        ) from error


def _period(text: str, zone: tzinfo | None) -> tuple[datetime, datetime]:
    from tocsin.errors import InputError
    from tocsin.ingest.files.times import Times

    try:
        start, end = map(Times(zone=zone).read, text.split(".."))
        if start < end:
            return start, end
    except (ValueError, InputError):
        pass
    raise ConfigError(f"--covers takes all, or a period like 2026-03-01..2026-04-01, not {text!r}.")
