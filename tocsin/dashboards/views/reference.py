"""What the labels mean and how far to trust them, and the records that could not be taken in."""

from dataclasses import dataclass
from datetime import datetime

from tocsin.dashboards.desk import Accuracy
from tocsin.dashboards.selection import AtDesk
from tocsin.taxonomy import TECHNIQUES, THEMES, Label

REJECTS_SHOWN = 100


@dataclass(frozen=True)
class Meaning:
    """A label, with how each language's model did on it."""

    name: str
    title: str
    definition: str
    accuracy: dict[str, Accuracy]


@dataclass(frozen=True)
class Glossary:
    """The models in use by language, and their labels."""

    models: dict[str, str]
    techniques: list[Meaning]
    themes: list[Meaning]


@dataclass(frozen=True)
class Rejected:
    """A record that could not be taken in. Its content is not shown: it may name an account."""

    source: str
    where: str
    reason: str
    seen_at: datetime


@dataclass(frozen=True)
class Rejects:
    """The latest rejected records, and how many there are in all."""

    total: int
    rejects: list[Rejected]


def glossary(desk: AtDesk) -> Glossary:
    """Define each label, with its precision and recall on held-out, model-labelled posts."""

    def meanings(labels: dict[str, Label]) -> list[Meaning]:
        return [
            Meaning(
                name, *label, {lang: by[name] for lang, by in desk.accuracy.items() if name in by}
            )
            for name, label in labels.items()
        ]

    return Glossary(desk.models, meanings(TECHNIQUES), meanings(THEMES))


def rejects(desk: AtDesk) -> Rejects:
    """List the latest records that could not be taken in, with the reasons."""
    found, total = desk.store.rejects(limit=REJECTS_SHOWN)
    return Rejects(
        total, [Rejected(one.source, one.where, one.reason, one.seen_at) for one in found]
    )
