"""Settings for Elasticsearch and Grafana."""

from tocsin.config.section import Section


class ElasticsearchSettings(Section):
    """The `[elasticsearch]` table."""

    url: str | None = None
    """The server's address. With it set, posts are stored there and not in SQLite."""


class GrafanaSettings(Section):
    """The `[grafana]` table."""
