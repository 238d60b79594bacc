"""The monitor's duty of keeping the index of results up to date."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import msgspec

from tocsin.dashboards.grafana import results
from tocsin.errors import TocsinError
from tocsin.storage.elasticsearch import ElasticsearchStore
from tocsin.storage.elasticsearch.index import KEYWORD, Action, Index
from tocsin.storage.store import Store

log = logging.getLogger(__name__)

SOON = timedelta(seconds=15)
REST = 20
"""A section waits at least this many times as long as it last took, to spare a large store."""


@dataclass
class _Section:
    name: str
    rows: Callable[[Store, datetime], results.Rows]
    every: timedelta
    due: datetime | None = None
    thread: threading.Thread | None = None


class Publisher:
    """Each section is made on a thread of its own, since some take longer than a duty may."""

    def __init__(self, store: ElasticsearchStore, themes: Collection[str] = ()) -> None:
        self._store = store
        self._index = Index(store.connection, "results", {"section": KEYWORD, **results.FIELDS})
        self._sections = [
            _Section("alerts", results.alerts, SOON),
            _Section("health", results.health, SOON),
            _Section("coverage", results.coverage, timedelta(minutes=1)),
            _Section("narratives", results.top_narratives, timedelta(minutes=1)),
            _Section("studies", partial(results.studies, themes=themes), timedelta(minutes=15)),
        ]

    def perform(self, now: datetime) -> bool:
        """Start the sections that are due."""
        for section in self._sections:
            section.due = section.due or now + SOON
            if now >= section.due and not (section.thread and section.thread.is_alive()):
                section.due = now + section.every
                section.thread = threading.Thread(
                    target=self._try, args=(section, now), daemon=True
                )
                section.thread.start()
        return False

    def conclude(self, now: datetime) -> None:
        """Bring every section up to date."""
        for section in self._sections:
            if section.thread:
                section.thread.join()
            self._publish(section, now)

    def _try(self, section: _Section, now: datetime) -> None:
        began = time.monotonic()
        try:
            self._publish(section, now)
        except TocsinError as error:
            log.warning("%s Grafana's %s will be out of date for now.", error, section.name)
        else:
            took = timedelta(seconds=time.monotonic() - began)
            section.due = now + max(section.every, REST * took)

    def _publish(self, section: _Section, now: datetime) -> None:
        """Write the rows that differ from those stored, and delete those that are no more."""
        rows = {
            row["id"]: {"section": section.name, **msgspec.to_builtins(row)}
            for row in section.rows(self._store, now)
        }
        pages = self._index.pages({"term": {"section": section.name}}, [{"id": "asc"}], ["*"])
        stored = {hit["_source"]["id"]: hit["_source"] for page in pages for hit in page}
        changed = [Action("index", id_, row) for id_, row in rows.items() if row != stored.get(id_)]
        self._index.bulk([*changed, *(Action("delete", id_) for id_ in stored.keys() - rows)])
