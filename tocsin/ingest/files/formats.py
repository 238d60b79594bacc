"""Telling what kind of file this is from how it begins."""

import re
from collections.abc import Iterator
from itertools import chain

from tocsin.ingest.files.json_values import document_records, is_document, line_records
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import File, Record, UnreadableError, lines_of, pieces_of
from tocsin.ingest.files.tables import text_records

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[{\]]|$)')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BINARY = re.compile(
    r"%PDF-|PAR1|SQLite format|\udc89PNG|\0{200}|.{257}ustar *\0"
    r"|.{0,200}?[\x01-\x08].{0,200}?[\x00-\x08]"
)
# Many a web site's "Excel" export is HTML. Its lines, read as prose, would all become posts.
_MARKUP = re.compile(r"<(?:\?xml|!doctype|html|head|meta|table)\b|\{\\rtf|window\.YTD\.", re.I)
_MOST_BLANK_LINES = 1000


def records_of(file: File, layout: Layout) -> Iterator[Record]:
    """Yield a file's records, in order."""
    with file.open() as stream:
        head = stream.peek(4)[:4]
        if head.startswith(_WORKBOOKS):
            from tocsin.ingest.files.workbooks import workbook_records

            yield from workbook_records(stream, layout)
        else:
            yield from _text_records(pieces_of(stream, head, layout.encoding), layout, file.suffix)


def _text_records(pieces: Iterator[str], layout: Layout, suffix: str) -> Iterator[Record]:
    opening = _up_to_content(pieces)
    first = "".join(opening).lstrip("\ufeff \t\r\n")
    if _BINARY.match(first):
        raise UnreadableError("it is not text: save it as CSV, XLSX or JSON Lines")
    if _MARKUP.match(first) and not layout.plain:
        raise UnreadableError(
            "it is a page, document or script: save it as CSV, XLSX or JSON Lines"
        )
    following = [] if layout.plain else _up_to_content(pieces)
    second = "".join(following).lstrip("\r\n")
    pieces = chain(opening, following, pieces)
    begins_as_json = _JSON_START.match(first)
    if layout.plain or not (begins_as_json or second.startswith('{"') or suffix in _JSON_SUFFIXES):
        return text_records(lines_of(pieces), layout, suffix)
    if begins_as_json and is_document(first, second):
        return document_records(pieces)
    return line_records(lines_of(pieces))


def _up_to_content(pieces: Iterator[str]) -> list[str]:
    """Take any blank lines, and the one after them."""
    taken = []
    for piece in pieces:
        taken.append(piece)
        if not piece.isspace() or len(taken) > _MOST_BLANK_LINES:
            break
    return taken
