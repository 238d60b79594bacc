"""Making a file's text fit to store."""

import html
import re

from tocsin.errors import InputError
from tocsin.ingest.intake import TEXT_TOO_LONG
from tocsin.records import MAX_TEXT_LENGTH

NOT_DECODED = "it is in another encoding: name that, as in --encoding cp1252 or, for Arabic, cp1256"

_SURROGATE = re.compile("[\ud800-\udfff]")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]{2,8});")


def undecoded(raw: str) -> bool:
    """Say whether there are bytes in it that were not in the file's encoding."""
    if not raw.isascii():
        try:
            raw.encode()
        except UnicodeEncodeError:
            return True
    return False


def check_decoded(raw: str) -> None:
    """Refuse a record that holds such bytes."""
    if undecoded(raw):
        raise InputError(NOT_DECODED)


def check_length(text: str) -> None:
    """Refuse a text that is too long to be a post."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(TEXT_TOO_LONG)


def well_formed(text: str) -> str:
    """Replace each half of a character that was cut in two. Offsets stay as they were."""
    return _SURROGATE.sub("\ufffd", text) if undecoded(text) else text


def unescaped(text: str) -> str:
    """Undo HTML entities once. `&copy=1` in a link, with no semicolon, is not one."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text
