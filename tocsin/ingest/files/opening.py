"""A file or a pipe, opened as text whatever its compression, and the records found in it."""

import io
import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from xopen import xopen

from tocsin.errors import InputError
from tocsin.ingest.files.columns import Columns

MAX_LINE_LENGTH = 16_000_000
"""The longest line, row or JSON record, in characters."""

TOO_LONG = f"it is over the limit of {MAX_LINE_LENGTH:,} characters"

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


class UnreadableError(InputError):
    """The rest of a file cannot be read. Any other `InputError` rejects one record alone."""


class Record(NamedTuple):
    """One line, row or JSON value."""

    where: str
    raw: str
    fields: dict[str, Any]
    columns: Columns | None = None
    """Those of its table, if it is a row."""
    problem: str | None = None
    """Why it has no fields."""


class File:
    """Something to read: a path, or `-` for standard input."""

    def __init__(self, path: Path) -> None:
        self._path = None if str(path) == "-" else path
        self.name = os.fsencode(path.name).decode(errors="replace") if self._path else "stdin"
        if path.is_dir():
            raise InputError(f"{path} is a folder: name the files in it, as in {path}/*.")
        status = path.stat() if self._path else None
        regular = status if status and stat.S_ISREG(status.st_mode) else None
        self.size = regular.st_size if regular else None
        """In bytes. None: it is a pipe, which can be read only once."""
        self.saved_at = (
            datetime.fromtimestamp(int(regular.st_mtime), UTC) if regular else datetime.now(UTC)
        )
        self.position = 0
        """How many bytes have been read."""

    @property
    def suffix(self) -> str:
        """Its extension, under any for compression."""
        name = Path(self.name.lower())
        return Path(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix

    def again(self) -> "File | None":
        """Return the same file, to be read from its start, unless it is a pipe."""
        return File(self._path) if self._path and self.size is not None else None

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Lend the file's bytes, decompressed."""
        source = self._path or sys.stdin.fileno()
        with (
            io.FileIO(source, closefd=bool(self._path)) as raw,
            xopen(io.BufferedReader(_Metered(raw, self)), "rb", threads=0) as unpacked,
        ):
            yield io.BufferedReader(_Guarded(unpacked), 65536)


def pieces_of(stream: IO[bytes], head: bytes, encoding: str | None) -> Iterator[str]:
    """Yield a stream's lines with their ends; one over the limit comes in several pieces."""
    encoding = encoding or json.detect_encoding(head)
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    try:
        yield from iter(partial(text.readline, MAX_LINE_LENGTH + 1), "")
    except UnicodeError as error:
        raise UnreadableError(f"it is not {encoding} throughout: check --encoding") from error


def lines_of(pieces: Iterator[str]) -> Iterator[str]:
    """Yield whole lines, and of one that is over the limit, its first piece alone."""
    for line in pieces:
        yield line
        rest = line
        while len(rest) > MAX_LINE_LENGTH and not rest.endswith(("\n", "\r")):
            rest = next(pieces, "")


class _Metered(io.RawIOBase):
    """Counts the bytes that leave a file."""

    def __init__(self, raw: io.FileIO, file: File) -> None:
        self._raw = raw
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._raw.readinto(buffer) or 0
        self._file.position += count
        return count


class _Guarded(io.RawIOBase):
    """Turns each decompressor's own errors into one."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto1(buffer))
        except Exception as error:
            raise UnreadableError(
                f"it is damaged or cut short ({error}): fetch it again"
            ) from error
