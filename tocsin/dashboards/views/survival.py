"""Survival curves. A study can take seconds, so it runs beside the requests and not in one."""

import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Annotated

import fastapi
from cachetools import TTLCache

from tocsin.analysis.filters import stored_name
from tocsin.analysis.survival import Comparison, Curve, Design, Event, Studies, Subjects, Survival
from tocsin.dashboards.figures.chart import Chart
from tocsin.dashboards.figures.stories import survival_chart
from tocsin.dashboards.selection import Selected, Selection
from tocsin.storage.entries import Field
from tocsin.storage.store import Store
from tocsin.taxonomy import TECHNIQUES

PATIENCE_SECONDS = 0.15
FRESH_SECONDS = 60


class Background:
    """Runs one study at a time, and keeps each result for a minute."""

    def __init__(self, store: Store) -> None:
        self._studies = Studies(store)
        self._lock = threading.Lock()
        self._running: tuple[str, Future[Survival]] | None = None
        self._done: TTLCache[str, Future[Survival]] = TTLCache(32, FRESH_SECONDS)

    def result(self, selection: Selection, design: Design) -> Survival | None:
        """Return a study's result, or None if it is not ready yet."""
        key = repr((selection.parameters, design))
        with self._lock:
            if key not in self._done and self._running is None:
                self._running = key, Future()
                # A daemon, so that stopping Tocsin does not wait for it.
                work = (selection, design, *self._running)
                threading.Thread(target=self._run, args=work, daemon=True).start()
            ours = self._running and self._running[0] == key and self._running[1]
            future = self._done.get(key) or ours
        return future.result() if future and wait([future], PATIENCE_SECONDS).done else None

    def _run(
        self, selection: Selection, design: Design, key: str, future: Future[Survival]
    ) -> None:
        try:
            future.set_result(self._studies.run(selection.query, design))
        except Exception as error:  # noqa: BLE001 - raised in the request that asks for it.
            future.set_exception(error)
        with self._lock:
            self._done[key], self._running = future, None


@dataclass(frozen=True, kw_only=True)
class Study:
    """A Kaplan-Meier study. While it is `pending` it has no results: ask again."""

    design: Design
    pending: bool = False
    question: str = ""
    finding: str = ""
    curves: tuple[Curve, ...] = ()
    comparison: Comparison | None = None
    chart: Chart | None = None


def survival(
    request: fastapi.Request,
    selection: Selected,
    subjects: Subjects = Subjects.NARRATIVES,
    event: Event = Event.TAKE_OFF,
    split: Annotated[str, fastapi.Query(description="A theme or technique to compare by.")] = "",
    authors: Annotated[int, fastapi.Query(description="The authors that make a take-off.")] = 10,
) -> Study:
    """Measure how soon narratives or hashtags take off, or die out."""
    if split and split not in TECHNIQUES:
        split = stored_name(Field.THEME, split, selection.desk.settings.themes)
    design = Design(subjects=subjects, event=event, split=split or None, authors=authors)
    background: Background = request.app.state.studies
    if (found := background.result(selection, design)) is None:
        return Study(design=design, pending=True)
    return Study(
        design=found.design,
        question=found.question,
        finding=found.finding,
        curves=tuple(found.curves),
        comparison=found.comparison,
        chart=survival_chart(found) if found.curves else None,
    )
