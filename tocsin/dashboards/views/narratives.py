"""Narratives, and the targets of techniques."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import fastapi

from tocsin.analysis import narratives as analysis
from tocsin.analysis.targets import TargetTable
from tocsin.analysis.targets import targets as count_targets
from tocsin.dashboards.figures.chart import Chart, listed
from tocsin.dashboards.figures.stories import narratives_chart
from tocsin.dashboards.selection import Selected
from tocsin.dashboards.views.posts import ShownPost, shown

Top = Annotated[int, fastapi.Query(ge=1, le=100, description="How many of the largest.")]


@dataclass(frozen=True)
class Burst:
    """Many accounts posting nearly the same words within minutes."""

    authors: int
    since: datetime
    until: datetime


@dataclass(frozen=True, kw_only=True)
class Narrative:
    """Posts that make the same claim."""

    id: str
    label: str
    status: str
    """new, growing, steady, fading or unknown."""
    posts: int
    reposts: int
    authors: int
    first_seen: datetime
    last_seen: datetime
    burst: Burst | None
    techniques: dict[str, float]
    themes: dict[str, float]
    stances: dict[str, float]
    trend: list[float | None]

    @property
    def rising(self) -> bool:
        """Whether it is new or growing."""
        return self.status in (analysis.Status.NEW, analysis.Status.GROWING)


@dataclass(frozen=True)
class Narratives:
    """The largest narratives first."""

    rank: str
    coordinated: bool
    narratives: list[Narrative]
    chart: Chart | None


@dataclass(frozen=True, kw_only=True)
class NarrativeInFull:
    """One narrative, with its most typical posts."""

    narrative: Narrative
    examples: list[ShownPost]
    hashtags: dict[str, int]
    platforms: dict[str, int]
    langs: dict[str, int]
    targets: TargetTable
    chart: Chart


def narratives(
    selection: Selected,
    rank: Literal["posts", "authors"] = "posts",
    coordinated: Annotated[bool, fastapi.Query(description="Only those with a burst.")] = False,
    top: Top = 20,
) -> Narratives:
    """List the narratives with the most posts, or the most authors."""
    found = analysis.narratives(
        selection.desk.store,
        selection.query,
        top=top,
        by_authors=rank == "authors",
        coordinated=coordinated,
        zone=selection.zone,
    )
    chart = narratives_chart(found, selection.zone) if found else None
    return Narratives(rank, coordinated, [_summary_of(one) for one in found], chart)


def narrative(selection: Selected, narrative_id: str) -> NarrativeInFull:
    """Describe one narrative."""
    store, zone = selection.desk.store, selection.zone
    found = analysis.narrative(store, selection.query, narrative_id, zone=zone)
    if found is None:
        raise fastapi.HTTPException(404, "No post of that narrative matches these filters.")
    return NarrativeInFull(
        narrative=_summary_of(found.narrative),
        examples=[shown(entry) for entry in found.narrative.examples[:5]],
        hashtags=found.hashtags,
        platforms=found.platforms,
        langs=found.langs,
        targets=found.targets,
        chart=narratives_chart([found.narrative], zone),
    )


def targets(selection: Selected, top: Top = 20) -> TargetTable:
    """Count the original posts that aim each technique at each of the commonest targets."""
    return count_targets(selection.desk.store, selection.query, top=top)


def _summary_of(found: analysis.Narrative) -> Narrative:
    """Return a narrative without its posts."""
    burst = found.coordination
    return Narrative(
        id=found.id,
        label=found.label,
        status=found.status.value,
        posts=found.posts,
        reposts=found.reposts,
        authors=found.authors,
        first_seen=found.first_seen,
        last_seen=found.last_seen,
        burst=Burst(burst.authors, burst.start, burst.end) if burst else None,
        techniques=found.techniques,
        themes=found.themes,
        stances=found.stances,
        trend=listed(found.trend),
    )
