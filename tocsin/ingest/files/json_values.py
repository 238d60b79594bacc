"""JSON, a value at a time: a line each, or from within one document of any size."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from tocsin.ingest.files.opening import MAX_LINE_LENGTH, TOO_LONG, Record, UnreadableError
from tocsin.ingest.files.text import well_formed

CHAT = "__chat"
"""Under this name a Telegram message carries the id and type of its chat."""

_WRAPPERS = ("data", "posts", "tweets", "statuses", "results", "items", "records")
_OPENED = dict.fromkeys((*_WRAPPERS[1:], "messages", "list"), ("[",))
_OPENED |= dict.fromkeys(("chats", "left_chats"), ("{",))
"""The fields that are stepped into. `data` is not, since X's pages need what comes after it."""
_TELEGRAM = re.compile(r'"(?:messages|chats)"\s*:\s*[\[{]')
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


def is_document(first: str, second: str) -> bool:
    """Say whether JSON that begins with these lines is anything but a value a line."""
    if first.startswith("[") or _TELEGRAM.search(first[:2000]):
        return True
    if len(first) > MAX_LINE_LENGTH:
        return any(f'"{name}":' in first[:2000] for name in _OPENED)
    goes_on = first.rstrip().endswith(("{", "[", ",", ":")) or second.startswith((" ", "\t", "}"))
    return bool(second) and goes_on and not (first.rstrip().endswith("}") or second.startswith("{"))


def line_records(lines: Iterable[str]) -> Iterator[Record]:
    """Yield the objects of JSON Lines."""
    for number, line in enumerate(lines, 1):
        where = f"line {number}"
        if len(line) > MAX_LINE_LENGTH:
            yield Record(where, line, {}, problem=TOO_LONG)
            continue
        try:
            value = msgspec.json.decode(line)
        except (ValueError, RecursionError):
            # What only Python's own parser takes: NaN, half a character, a raw control character.
            if not (bare := line.strip("\0\ufeff\x1a, \t\r\n")):
                continue
            try:
                value = _mended(bare, _DECODER.decode(bare))
            except (ValueError, RecursionError) as error:
                yield Record(where, line, {}, problem=f"it is not JSON ({_fault(error)})")
                continue
        yield from _unwrapped(where, line, value)


def document_records(pieces: Iterator[str]) -> Iterator[Record]:
    """Yield the objects of an array, a Telegram export, or values that follow one another."""
    document = _Document(pieces)
    number = 0
    while document.peek():
        for raw, value in document.walk({}):
            number += 1
            yield from _unwrapped(f"record {number}", raw, value)


def _unwrapped(where: str, raw: str, value: Any) -> Iterator[Record]:
    """Yield an object; or the objects in it, if it is only a wrapper such as `{"posts": […]}`."""
    if not isinstance(value, dict):
        yield Record(where, raw, {}, problem="it is not a JSON object")
    elif (items := _wrapped(value)) is None:
        yield Record(where, raw, value)
    else:
        for number, item in enumerate(items, 1):
            fields = item if isinstance(item, dict) else {}
            yield Record(f"{where}, item {number}", _text_of(item), fields)


def _wrapped(value: dict[str, Any]) -> list[Any] | None:
    if len(value) > 6 or not value.keys().isdisjoint(("did", "id", "text", "includes")):
        return None
    if isinstance(meta := value.get("meta"), dict) and "result_count" in meta:
        return None
    return next((value[key] for key in _WRAPPERS if isinstance(value.get(key), list)), None)


def _mended(raw: str, value: Any) -> Any:
    """Replace the halves of characters that JSON's escapes can spell, and UTF-8 cannot."""
    if "\\ud" not in raw and "\\uD" not in raw:
        return value
    return json.loads(well_formed(_text_of(value)))


def _text_of(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at character {error.colno}"
    return "it is nested too deeply, or holds too long a number"


class _Document:
    """A cursor in JSON text that holds one record of it at a time."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._line = 1

    def peek(self) -> str:
        """Return the next character that is not white space; empty at the end."""
        while True:
            self._at = space.end() if (space := _SPACE.match(self._text, self._at)) else self._at
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def walk(self, chat: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, Any]]:
        """Yield the records within the next value, each with its text."""
        if self.peek() == "[":
            for _ in self._members("]"):
                raw, value = self._value()
                yield raw, value | {CHAT: chat} if chat and isinstance(value, dict) else value
        elif self.peek() == "{":
            yield from self._object(depth)
        else:
            yield self._value()

    def _object(self, depth: int) -> Iterator[tuple[str, Any]]:
        fields: dict[str, Any] = {}
        opened = False
        for _ in self._members("}"):
            name = str(self._value()[1])
            self._expect(":")
            if depth > 3 or "text" in fields or self.peek() not in _OPENED.get(name, ()):
                fields[name] = self._value()[1]
                continue
            opened = True
            if name == "list":
                for _ in self._members("]"):
                    yield from self.walk({}, depth + 1)
            else:
                chat = {key: fields.get(key) for key in ("id", "type")}
                yield from self.walk(chat if name == "messages" else {}, depth + 1)
        if not opened:
            yield _text_of(fields), fields

    def _members(self, closing: str) -> Iterator[None]:
        """Step into an array or object, and stop before each of its members."""
        self._at += 1
        while self.peek() != closing:
            yield None
            if self.peek() != closing:
                self._expect(",")
        self._at += 1

    def _value(self) -> tuple[str, Any]:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                fault = self._broken(getattr(error, "pos", self._at))
                if len(self._text) - self._at > MAX_LINE_LENGTH or not self._extend():
                    raise fault from error
            else:
                # A number that ends with the text in hand may go on after it.
                if end < len(self._text) or not self._extend():
                    raw, self._at = self._text[self._at : end], end
                    return raw, _mended(raw, value)

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._broken(self._at)
        self._at += 1

    def _extend(self) -> bool:
        """Drop what has been read, and take in as much again as is left."""
        more, size = [], 0
        for piece in self._pieces:
            more.append(piece)
            if (size := size + len(piece)) > max(len(self._text) - self._at, 65536):
                break
        if more:
            self._line += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + "".join(more), 0
        return bool(more)

    def _broken(self, at: int) -> UnreadableError:
        line = self._line + self._text.count("\n", 0, at)
        return UnreadableError(
            f"at line {line} its JSON is broken or cut short, or a record is over "
            f"{MAX_LINE_LENGTH:,} characters: mend it, or export it again"
        )
