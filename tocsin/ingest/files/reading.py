"""One file read from start to end, with an account of what it held."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from tocsin.errors import InputError
from tocsin.ingest.files.columns import Columns
from tocsin.ingest.files.exports import Reader, reader_for
from tocsin.ingest.files.formats import records_of
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import File, Record, UnreadableError
from tocsin.ingest.files.rows import Rows
from tocsin.ingest.files.silences import Period, Rhythm
from tocsin.ingest.files.text import check_decoded, check_length, well_formed
from tocsin.ingest.files.times import Times
from tocsin.ingest.intake import MAX_RAW_LENGTH
from tocsin.records import Coverage, Event, Post, Reject

LISTENER = "file"
"""The source of every file's coverage, so that one file carries on where another left off."""

_MOST_PLATFORMS = 50
_TRIAL_RECORDS = 100

Item = TypeVar("Item")


class Text(NamedTuple):
    """A post as a file gives it, to be analysed and not stored."""

    id: Any
    text: str
    lang: str | None


class Reading:
    """A file's events, or only its texts. A fault in the file itself is left in `failure`."""

    def __init__(self, file: File, layout: Layout) -> None:
        self.file = file
        self.posts = 0
        self.rejected = 0
        self.passed_over = 0
        """Records that hold no post: likes, notices, pictures alone, deletions."""
        self.first_reject: Reject | None = None
        self.periods: list[Period] = []
        """What the file covers, once its events have been read."""
        self._unreadable: str | None = None
        self._layout = layout
        self._times = Times(layout.date_format, layout.zone, self._every_time)
        self._rows = Rows(layout, self._times, file.saved_at)
        self._columns_of = lru_cache(256)(lambda names: Columns(names, layout.columns))
        self._seen_at = datetime.now(UTC)

    @property
    def failure(self) -> str | None:
        """Why this file was not taken in as it should be, in a sentence."""
        if self._unreadable:
            extent = f" past its first {self.posts:,} posts" if self.posts else ""
            return f"{self.file.name} cannot be read{extent}, as {self._unreadable}."
        if self.first_reject and self.rejected > self.posts:
            share = f"{self.rejected:,} of {self.rejected + self.posts:,}"
            return (
                f"Most of {self.file.name} was rejected ({share}), "
                f"first {self.first_reject.where}, as {self.first_reject.reason}."
            )
        return None if self.posts or self.passed_over else f"{self.file.name} holds no posts."

    def remarks(self) -> Iterator[str]:
        """Yield what the user should know of how the file was read."""
        name = self.file.name
        if self._times.taken_as_utc:
            yield f"{name}: its times have no zone, and were read as UTC (see --timezone)."
        if self._rows.undated:
            yield (
                f"{name}: posts with no time ({self._rows.undated:,}) are dated "
                f"{self.file.saved_at:%Y-%m-%d %H:%M} UTC, when it was saved, and give no coverage."
            )
        if len(self.periods) > 1:
            yield (
                f"{name}: long silences ({len(self.periods) - 1:,}) are taken as times when nobody "
                "was collecting. If there were none, pass --covers all."
            )
        if self.first_reject and not self.failure:
            yield f"{name}: {self.first_reject.where} was rejected, as {self.first_reject.reason}."

    def events(self) -> Iterator[Event]:
        """Yield the file's posts, deletions and rejects, and then its coverage."""
        rhythm, platforms = Rhythm(), set[str]()
        for event in self._each(self._events):
            if isinstance(event, Post):
                if len(platforms) < _MOST_PLATFORMS:
                    platforms.add(event.platform)
                if not (self._rows.undated and event.created_at is self.file.saved_at):
                    rhythm.add(event.created_at)
            yield event
        whole = self._layout.covers if not self._unreadable else None
        self.periods = [whole] if whole else rhythm.periods(gaps=self._layout.gaps)
        for platform in sorted(platforms):
            for start, end in self.periods:
                yield Coverage(source=LISTENER, platform=platform, start=start, end=end)

    def texts(self) -> Iterator[Text | Reject]:
        """Yield each post's own id and its text as written, with no need of a time."""
        return self._each(self._texts)

    def _each(self, read: Callable[[Record], list[Item]]) -> Iterator[Item | Reject]:
        try:
            for record in self._usable(records_of(self.file, self._layout)):
                items = self._items(record, read)
                posts = self.posts + self.rejected
                for item in items:
                    if isinstance(item, Reject):
                        self.rejected += 1
                        self.first_reject = self.first_reject or item
                    elif isinstance(item, Post | Text):
                        self.posts += 1
                    yield item
                self.passed_over += posts == self.posts + self.rejected
        except UnreadableError as error:
            self._unreadable = well_formed(str(error))

    def _items(
        self, record: Record, read: Callable[[Record], list[Item]]
    ) -> list[Item] | list[Reject]:
        try:
            if record.problem:
                raise InputError(record.problem)
            check_decoded(record.raw)
            return read(record)
        except UnreadableError:
            raise
        except InputError as error:
            return [self._reject(record.where, str(error), record.raw)]

    def _usable(self, records: Iterator[Record]) -> Iterator[Record]:
        """Stop at once if JSON is of no known shape and has no field for the text."""
        trial: list[Record] = []
        problem = None
        for record in records:
            trial.append(record)
            if not record.problem:
                known = record.columns or self._reader(record)
                if not (problem := None if known else self._named(record)[0].problem):
                    break
            if len(trial) == _TRIAL_RECORDS or len(record.raw) > 100 * MAX_RAW_LENGTH:
                break
        if problem:
            raise UnreadableError(problem)
        return chain(trial, records)

    def _events(self, record: Record) -> list[Event]:
        if reader := self._reader(record):
            events = reader(record.fields, self._seen_at, self._times)
        else:
            events = [self._rows.post(*self._readable(record), self._seen_at)]
        return [self._checked(event, record) for event in events]

    def _texts(self, record: Record) -> list[Text | Reject]:
        if self._reader(record):
            return [
                Text(event.id, event.text, event.lang) if isinstance(event, Post) else event
                for event in self._events(record)
                if isinstance(event, Post | Reject)
            ]
        columns, fields = self._readable(record)
        check_length(text := columns.text("text", fields))
        return [Text(columns.value("id", fields), text, columns.text("lang", fields) or None)]

    def _checked(self, event: Event, record: Record) -> Event:
        if isinstance(event, Reject):
            return self._reject(record.where, event.reason, event.raw)
        if not isinstance(event, Post):
            return event
        try:
            check_length(event.text)
            self._times.plausible(event.created_at)
        except InputError as error:
            return self._reject(record.where, str(error), record.raw)
        return replace(event, text=event.text.replace("\0", "")) if "\0" in event.text else event

    def _reader(self, record: Record) -> Reader | None:
        """Return the reader for a platform's own JSON, unless the user has named the text."""
        if record.columns or "text" in self._layout.columns:
            return None
        return reader_for(record.fields)

    def _named(self, record: Record) -> tuple[Columns, dict[str, Any]]:
        if record.columns:
            return record.columns, record.fields
        fields = dict(_flattened(record.fields))
        return self._columns_of(tuple(fields)), fields

    def _readable(self, record: Record) -> tuple[Columns, dict[str, Any]]:
        columns, fields = self._named(record)
        if not record.columns and "text" not in columns.roles:
            raise InputError(columns.problem)
        return columns, fields

    def _every_time(self) -> Iterator[str]:
        file = self.file.again()
        for record in records_of(file, self._layout) if file else ():
            columns, fields = self._named(record)
            yield columns.text("time", fields)

    def _reject(self, where: str, reason: str, raw: str) -> Reject:
        return Reject(
            source=self.file.name,
            where=where,
            reason=well_formed(reason),
            raw=well_formed(raw[:MAX_RAW_LENGTH]).rstrip("\r\n"),
            seen_at=self._seen_at,
        )


def _flattened(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Name a field within another as `user.name`."""
    for name, value in fields.items():
        if isinstance(value, dict) and prefix.count(".") < 4 and len(name) < 100:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
