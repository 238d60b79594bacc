"""Choosing each part from the settings."""

from functools import cached_property
from typing import TYPE_CHECKING

from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from tocsin.analysis.monitor import Duty, Monitor
    from tocsin.config import Settings
    from tocsin.ingest.pseudonyms import Pseudonyms
    from tocsin.records import Analyser
    from tocsin.storage.store import Store
    from tocsin.stream.kafka import Kafka

FINGERPRINT = ("pseudonyms", "fingerprint")
"""The state record by which a store knows its pseudonym key."""


class Parts:
    """The parts that the settings call for, each made when it is first used.

    Without `create`, an embedded store that is not there is an error.
    """

    def __init__(self, settings: "Settings", *, create: bool = True) -> None:
        self.settings = settings
        self._create = create

    def with_flags(self, **flags: object) -> "Parts":
        """Return the parts with some top-level settings overridden; None leaves one as it is."""
        given = {name: value for name, value in flags.items() if value is not None}
        if "model" in given:  # Triton serves the model that it was started on, and no other.
            given["triton"] = self.settings.triton.model_copy(update={"address": None})
        return Parts(self.settings.model_copy(update=given), create=self._create)

    @cached_property
    def store(self) -> "Store":
        """Elasticsearch where it is set up, and otherwise SQLite."""
        if self.settings.elasticsearch.url:
            from tocsin.storage.elasticsearch import ElasticsearchStore

            return ElasticsearchStore(self.settings.elasticsearch)
        from tocsin.storage.sqlite import SqliteStore

        return SqliteStore(self.settings.data, create=self._create)

    @cached_property
    def analyser(self) -> "Analyser":
        """The analyser, under each model's default labelling scheme."""
        return self.analyser_under(None)

    def analyser_under(self, scheme: str | None) -> "Analyser":
        """Return Triton where it is set up, and otherwise the models in this process.

        Triton serves the default scheme only, so a named one always runs here.
        """
        if self.settings.triton.address and scheme is None:
            from tocsin.inference.triton.client import TritonAnalyser

            return TritonAnalyser(self.settings.triton)
        from tocsin.inference.analyser import LocalAnalyser

        return LocalAnalyser(self.settings.model, scheme=scheme)

    @cached_property
    def kafka(self) -> "Kafka":
        """The cluster's queue."""
        from tocsin.stream.kafka import Kafka

        return Kafka(self.settings.kafka)

    def pseudonym_key(self) -> str:
        """Return the key that is set or, outside a cluster, the one kept beside the store."""
        from tocsin.ingest.pseudonyms import folder_key

        if self.settings.pseudonym_key:
            return self.settings.pseudonym_key.get_secret_value()
        if self.settings.kafka.brokers:
            raise ConfigError(
                "Every process in a cluster must make the same pseudonyms: set "
                "TOCSIN_PSEUDONYM_KEY to a secret of 16 characters or more, and keep it."
            )
        return folder_key(self.settings.data)

    @cached_property
    def pseudonyms(self) -> "Pseudonyms":
        """Pseudonyms under the one key that the store has always been written with."""
        from tocsin.ingest.pseudonyms import Pseudonyms

        store, pseudonyms = self.store, Pseudonyms(self.pseudonym_key())
        fingerprint = f'"{pseudonyms.fingerprint}"'.encode()
        store.swap_state(*FINGERPRINT, fingerprint, None)
        kept = store.state(*FINGERPRINT)
        if kept and kept.value != fingerprint:
            raise ConfigError(
                "This store was written with another pseudonym key, so authors would be counted "
                "twice: restore its pseudonym.key or TOCSIN_PSEUDONYM_KEY, or use another store."
            )
        return pseudonyms

    def monitor(self, *, notify: bool) -> "Monitor":
        """Return the monitor. Without `notify`, it records alerts and tells nobody."""
        from tocsin.analysis.monitor import Monitor, Retention
        from tocsin.cli import alerts, analyses, grafana

        def duties() -> "list[Duty]":
            return [
                *analyses.duties(self),
                *alerts.duties(self, notify=notify),
                *grafana.duties(self),
                Retention(self.store, self.settings.retention),
            ]

        return Monitor(self.store, duties)
