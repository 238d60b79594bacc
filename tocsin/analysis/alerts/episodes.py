"""Episodes, and analysts' verdicts on them. Neither record holds any of a post's text."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from tocsin.config.alerts import Kind
from tocsin.errors import ConfigError
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store
from tocsin.taxonomy import title_of

EPISODES = "episode"
VERDICTS = "verdict"
MAX_REASON_LENGTH = 1000


class Signal(Struct, frozen=True, kw_only=True):
    """What one series showed during an episode."""

    series: str
    """Its name, such as `doubt platform=bluesky lang=en theme=vaccinated`, or a source's."""
    since: datetime
    until: datetime
    technique: str | None = None
    among: Query = Query()
    """The slice that the series is taken over, at any time."""
    observed: int = 0
    expected: float = 0.0
    """The posts that usual times would have given; under a threshold rule, the limit."""
    total: int = 0
    """All the slice's posts, with the technique or not; 0 under a volume rule."""

    @property
    def query(self) -> Query:
        """The posts that were observed."""
        posts = self.among.between(self.since, self.until)
        return posts.where(Field.TECHNIQUE, self.technique) if self.technique else posts


class Episode(Struct, frozen=True, kw_only=True):
    """One surge, or one silence, from its alert to its end."""

    id: str
    rule: str
    kind: Kind
    opened_at: datetime
    """When it could first be known: the end of the hour that raised it."""
    closed_at: datetime | None = None
    signals: tuple[Signal, ...]
    """The series that raised it, then any others that the same posts lifted."""

    @property
    def lead(self) -> Signal:
        """The series that raised it."""
        return self.signals[0]

    @property
    def since(self) -> datetime:
        """When it seems to have begun."""
        return min(signal.since for signal in self.signals)

    @property
    def until(self) -> datetime:
        """The end of its last unusual hour so far."""
        return max(signal.until for signal in self.signals)

    @property
    def title(self) -> str:
        """What happened and where, in a few plain words."""
        lead = self.lead
        if self.kind == "silence":
            return f"{lead.series} has gone silent"
        subject = title_of(lead.technique).lower() if lead.technique else "posts"
        title = f"{'Limit passed for' if self.kind == 'threshold' else 'Surge in'} {subject}"
        parts = {name: " or ".join(map(title_of, values)) for name, values in slice_of(lead.among)}
        if platform := parts.pop(Field.PLATFORM, None):
            title += f" on {platform}"
        return f"{title} ({', '.join(parts.values())})" if parts else title

    @property
    def summary(self) -> str:
        """Observed against expected, in a sentence."""
        lead = self.lead
        since = f"{lead.since:%Y-%m-%d %H:%M} UTC"
        if self.kind == "silence":
            ended = f", until {self.closed_at:%Y-%m-%d %H:%M} UTC" if self.closed_at else ""
            return f"Nothing was heard after {since}{ended}."
        hours = round((lead.until - lead.since).total_seconds() / 3600)
        period = f"in the {f'{hours} hours' if hours > 1 else 'hour'} from {since}"
        if self.kind == "threshold":
            return f"{lead.observed:,} posts {period}."
        expected = f"{lead.expected:,.0f}" if lead.expected >= 1 else "under 1"
        if self.kind == "volume":
            return f"{lead.observed:,} posts {period}, against {expected} expected."
        return (
            f"{lead.observed:,} of {lead.total:,} posts ({lead.observed / lead.total:.0%}) "
            f"{period}, against {expected} ({lead.expected / lead.total:.0%}) expected."
        )


class Verdict(Struct, frozen=True, kw_only=True):
    """What an analyst made of an episode. The rules never change it."""

    status: Literal["acknowledged", "dismissed"]
    reason: str = ""
    at: datetime


class Alert(NamedTuple):
    """An episode with its verdict, if it has one."""

    episode: Episode
    verdict: Verdict | None = None

    @property
    def status(self) -> str:
        """`new`, `acknowledged` or `dismissed`."""
        return self.verdict.status if self.verdict else "new"


def slice_of(among: Query) -> list[tuple[str, tuple[str, ...]]]:
    """Return what a reader needs to know of a slice: each field's name, with its values."""
    parts = [(str(name), values) for name, values in among.having.items() if name != Field.KIND]
    return [*parts, ("words", (among.words,))] if among.words else parts


def episode_id(rule: str, signal: Signal) -> str:
    """Name an episode by how it began, so that every run and every store names it alike."""
    beginning = f"{rule}\0{signal.series}\0{signal.since.timestamp()}"
    return hashlib.sha256(beginning.encode()).hexdigest()[:10]


def stored_episodes(store: Store) -> list[Episode]:
    """Return every episode, newest first."""
    episodes = [_episode(state.value) for state in store.states(EPISODES).values()]
    return sorted(episodes, key=lambda episode: (episode.opened_at, episode.id), reverse=True)


def save_episodes(store: Store, episodes: Iterable[Episode]) -> None:
    """Write episodes. Only the monitor does."""
    store.put_states(EPISODES, {one.id: msgspec.json.encode(one) for one in episodes})


def list_alerts(
    store: Store, since: datetime | None = None, until: datetime | None = None
) -> list[Alert]:
    """Return the episodes that touch a period, newest first, each with its verdict."""
    verdicts = {key: _verdict(state.value) for key, state in store.states(VERDICTS).items()}
    return [
        Alert(episode, verdicts.get(episode.id))
        for episode in stored_episodes(store)
        if not (since and episode.closed_at and episode.closed_at <= since)
        and not (until and episode.since >= until)
    ]


def find_alert(store: Store, id_: str) -> Alert:
    """Return one episode with its verdict; a `ConfigError` if there is none."""
    state = store.state(EPISODES, id_) if id_.isalnum() else None
    if state is None:
        raise ConfigError(f"There is no alert {id_!r}: see tocsin alerts list.")
    verdict = store.state(VERDICTS, id_)
    return Alert(_episode(state.value), _verdict(verdict.value) if verdict else None)


def acknowledge(store: Store, id_: str) -> None:
    """Record that someone has seen an alert and takes it to be real."""
    _judge(store, id_, Verdict(status="acknowledged", at=datetime.now(UTC)))


def dismiss(store: Store, id_: str, reason: str) -> None:
    """Record that an alert needs no action, and why."""
    if not 0 < len(reason := reason.strip()) <= MAX_REASON_LENGTH:
        raise ConfigError(
            f"Give a reason for dismissing it, in 1 to {MAX_REASON_LENGTH:,} characters."
        )
    _judge(store, id_, Verdict(status="dismissed", reason=reason, at=datetime.now(UTC)))


def _judge(store: Store, id_: str, verdict: Verdict) -> None:
    find_alert(store, id_)
    store.put_states(VERDICTS, {id_: msgspec.json.encode(verdict)})


_episode = msgspec.json.Decoder(Episode).decode
_verdict = msgspec.json.Decoder(Verdict).decode
