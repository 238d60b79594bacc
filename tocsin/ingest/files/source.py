"""Files as a `Source`: at full speed, or at the pace of their posts' own times."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import File
from tocsin.ingest.files.reading import LISTENER, Item, Reading
from tocsin.ingest.source import CHUNK_EVENTS
from tocsin.records import Coverage, Event, Post

CHUNK_CHARACTERS = 250_000
TICK_SECONDS = 0.2


class FileSource:
    """Files, one after another. They keep no cursor, since reading one again changes nothing."""

    name = LISTENER

    def __init__(self, paths: Sequence[Path], layout: Layout | None = None) -> None:
        self.readings = [Reading(File(path), layout or Layout()) for path in paths]

    @property
    def progress(self) -> float | None:
        """The share of the bytes that have been read; None where a pipe hides it."""
        files = [reading.file for reading in self.readings]
        if any(file.size is None for file in files):
            return None
        return sum(file.position for file in files) / (sum(file.size or 0 for file in files) or 1)

    async def read(self, position: str | None) -> AsyncIterator[Sequence[Event]]:
        """Yield every event of every file."""
        events = chain.from_iterable(reading.events() for reading in self.readings)
        while chunk := await asyncio.to_thread(next_chunk, events):
            yield chunk


class PacedSource:
    """Plays a source's posts in order of time, `speed` times as fast as they were written.

    Coverage moves on with the clock, as a live source's does, and time with none is skipped.
    """

    def __init__(self, source: FileSource, speed: float) -> None:
        self.name = source.name
        self.progress: float | None = 0
        self._source = source
        self._speed = speed

    async def read(self, position: str | None) -> AsyncIterator[Sequence[Event]]:
        """Yield deletions and rejects at once, and then each post when its time has come."""
        marks: list[Coverage] = []
        # Files come in any order and any size; SQLite sorts them in a file that has no name.
        with closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.execute("CREATE TABLE posts (second, post)")
            async for events in self._source.read(position):
                posts = [event for event in events if isinstance(event, Post)]
                rows = [(one.created_at.timestamp(), msgspec.msgpack.encode(one)) for one in posts]
                db.executemany("INSERT INTO posts VALUES (?, ?)", rows)
                marks += [event for event in events if isinstance(event, Coverage)]
                yield [event for event in events if not isinstance(event, Post | Coverage)]
            (total,) = db.execute("SELECT count(*) FROM posts").fetchone()
            ordered = db.execute("SELECT post FROM posts ORDER BY second, rowid")
            decode = msgspec.msgpack.Decoder(Post).decode
            async for chunk in self._play((decode(post) for (post,) in ordered), marks, total):
                yield chunk
        yield marks

    async def _play(
        self, posts: Iterable[Post], marks: Sequence[Coverage], total: int
    ) -> AsyncIterator[Sequence[Event]]:
        due: list[Event] = []
        clock = 0.0
        for played, post in enumerate(posts):
            second = post.created_at.timestamp()
            while clock < second or len(due) >= CHUNK_EVENTS:
                started = time.monotonic()
                now = datetime.fromtimestamp(min(clock, second), UTC)
                begun = [mark for mark in marks if mark.start <= now]
                yield [*due, *(replace(mark, end=min(mark.end, now)) for mark in begun)]
                marks = [mark for mark in marks if mark.end > now]
                due, self.progress = [], played / total
                if clock < second and any(mark.end > now for mark in begun):
                    await asyncio.sleep(TICK_SECONDS)
                    clock += (time.monotonic() - started) * self._speed
                else:
                    clock = max(clock, second)
            due.append(post)
        yield due


def next_chunk(items: Iterator[Item]) -> list[Item]:
    """Take a few hundred items; fewer if they are long, or a pipe is slow to give them."""
    chunk, characters = [], 0
    deadline = time.monotonic() + TICK_SECONDS
    for item in items:
        chunk.append(item)
        characters += len(getattr(item, "text", ""))
        if (
            len(chunk) == CHUNK_EVENTS
            or characters > CHUNK_CHARACTERS
            or time.monotonic() > deadline
        ):
            break
    return chunk
