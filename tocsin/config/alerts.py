"""Settings for alert rules and their delivery."""

from tocsin.config.section import Section


class AlertSettings(Section):
    """The `[alerts]` table."""
