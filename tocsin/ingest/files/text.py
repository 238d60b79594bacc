"""Making a file's text fit to store."""

import html
import re

from tocsin.errors import InputError
from tocsin.ingest.intake import TEXT_TOO_LONG
from tocsin.records import MAX_TEXT_LENGTH

_SURROGATE = re.compile("[\ud800-\udfff]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]{2,8});")


def check_decoded(raw: str) -> None:
    """Refuse a record with bytes that were not in the file's encoding."""
    if _has_surrogates(raw) and _UNDECODED.search(raw):
        raise InputError("it is not UTF-8: name the file's encoding, as in --encoding cp1252")


def check_length(text: str) -> None:
    """Refuse a text that is too long to be a post."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(TEXT_TOO_LONG)


def well_formed(text: str) -> str:
    """Replace each half of a character that was cut in two. Offsets stay as they were."""
    return _SURROGATE.sub("\ufffd", text) if _has_surrogates(text) else text


def unescaped(text: str) -> str:
    """Undo HTML entities once. `&copy=1` in a link, with no semicolon, is not one."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _has_surrogates(text: str) -> bool:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return True
    return False
