"""A file or a pipe, opened as text whatever its compression, and the records found in it."""

import io
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from tocsin.errors import InputError
from tocsin.ingest.files.columns import Columns

MAX_LINE_LENGTH = 16_000_000
"""The longest line, row or JSON record, in characters."""

TOO_LONG = f"it is over the limit of {MAX_LINE_LENGTH:,} characters"

MAX_EXPANSION = 500
"""How many times its size a compressed file may unpack to, once that is over `_FREE_BYTES`."""

_FREE_BYTES = 50_000_000
_CHUNK_BYTES = 16_384
_COMPRESSIONS = {"gz": b"\x1f\x8b", "bz2": b"BZh", "xz": b"\xfd7zXZ\0", "zst": b"\x28\xb5\x2f\xfd"}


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
        now = time.time()
        saved = regular.st_mtime if regular else now
        # Archives and wrong clocks leave times such as 1980, which no post could have.
        self.saved_at = datetime.fromtimestamp(int(saved if 1e9 < saved < now else now), UTC)
        self.position = 0
        """How many bytes have been read."""

    @property
    def suffix(self) -> str:
        """Its extension, under any for compression."""
        name = Path(self.name.lower())
        return Path(name.stem).suffix if name.suffix[1:] in _COMPRESSIONS else name.suffix

    def again(self) -> "File | None":
        """Return the same file, to be read from its start, unless it is a pipe."""
        return File(self._path) if self._path and self.size is not None else None

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Lend the file's bytes, decompressed."""
        with open(self._path or 0, "rb", closefd=bool(self._path)) as file:
            head = file.read(6)
            chunks = self._counted(chain([head], iter(partial(file.read1, _CHUNK_BYTES), b"")))
            for compression, signature in _COMPRESSIONS.items():
                if head.startswith(signature):
                    chunks = self._bounded(_unpacked(chunks, compression))
            yield io.BufferedReader(_Stream(chunks))

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.position += len(chunk)
            yield chunk

    def _bounded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Hold back what expands too much, so that it is refused before any of it is parsed."""
        held: list[bytes] = []
        unpacked = given = packed = 0
        try:
            for chunk in chunks:
                if packed < self.position and unpacked <= MAX_EXPANSION * packed:
                    yield from held
                    held, given = [], unpacked
                held.append(chunk)
                packed, unpacked = self.position, unpacked + len(chunk)
                if unpacked - given > _FREE_BYTES:
                    held = []
                    raise UnreadableError(
                        f"it unpacks to over {MAX_EXPANSION} times its size, which posts never "
                        "do: if you trust it, unpack it first"
                    )
        except UnreadableError:
            yield from held  # What came before the damage.
            raise
        yield from held


def pieces_of(stream: IO[bytes], head: bytes, encoding: str | None) -> Iterator[str]:
    """Yield a stream's lines with their ends; one over the limit comes in several pieces."""
    if (marked := json.detect_encoding(head)) != "utf-8" or not encoding:
        encoding = marked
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


def _unpacked(chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    from xopen import xopen

    packed: Any = _Stream(chunks)
    try:
        with xopen(packed, "rb", threads=0, format=compression) as file:
            yield from iter(partial(cast(io.BufferedIOBase, file).read1, _CHUNK_BYTES), b"")
    except Exception as error:  # Each decompressor has errors of its own.
        raise UnreadableError(f"it is damaged or cut short ({error}): fetch it again") from error


class _Stream(io.RawIOBase):
    """Chunks of bytes as a file, which never takes a chunk before it needs one."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(rest))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count
