"""The embedded store: one SQLite file, with full-text search and hourly roll-ups."""

from tocsin.storage.sqlite.store import SqliteStore

__all__ = ["SqliteStore"]
