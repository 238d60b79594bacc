"""What the dashboards are handed to work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tocsin.config import Settings
from tocsin.records import Analyser
from tocsin.storage.store import Store


@dataclass(frozen=True)
class Accuracy:
    """How a model did with one label, on held-out model-labelled posts."""

    precision: float
    recall: float
    positives: int
    reliable: bool


@dataclass(frozen=True, kw_only=True)
class Desk:
    """The store, the settings, and as much of the models as a reader needs."""

    store: Store
    settings: Settings
    analyser: Analyser
    language_of: Callable[[str], str]
    models: dict[str, str]
    """The `name@version` for each language."""
    accuracy: Mapping[str, Mapping[str, Accuracy]]
    """By language, then by label."""

    @property
    def holds_fiction(self) -> bool:
        """Whether the store is the demo's."""
        return self.store.state("store", "fiction") is not None
