"""Settings for narratives and for the agency's own themes."""

from tocsin.config.section import Section


class NarrativeSettings(Section):
    """The `[narratives]` table."""


class ThemeSettings(Section):
    """A `[themes.NAME]` table."""
