"""What would have been raised, on a store's history or on bare counts. Nothing is written."""

from collections.abc import Sequence
from datetime import datetime

from tocsin.analysis.alerts.detector import SHARE, Detector
from tocsin.analysis.alerts.episodes import Episode, episode_id
from tocsin.analysis.alerts.judging import signal_of
from tocsin.analysis.alerts.series import HOUR
from tocsin.analysis.trends import Values


def episodes_in_counts(
    names: Sequence[str],
    starts: Sequence[datetime],
    total: Values,
    count: Values,
    false_alarms: float,
) -> list[Episode]:
    """Judge the share in each column alone, from its own first hour; oldest episode first."""
    firsts: dict[tuple[int, int], int] = {}
    lasts = {}
    for surge in Detector(SHARE, false_alarms).feed(total, count):
        firsts.setdefault((surge.series, surge.since), surge.at)
        lasts[surge.series, surge.since] = surge
    episodes = []
    for key, surge in lasts.items():
        start = starts[surge.series]
        signal = signal_of(surge, start, names[surge.series])
        episodes.append(
            Episode(
                id=episode_id("counts", signal),
                rule="counts",
                kind="share",
                opened_at=start + firsts[key] * HOUR,
                closed_at=start + surge.at * HOUR if surge.closed else None,
                signals=(signal,),
            )
        )
    return sorted(episodes, key=lambda episode: (episode.opened_at, episode.lead.series))
