"""Settings for the live sources."""

from tocsin.config.section import Section


class SourceSettings(Section):
    """The `[sources]` table."""
