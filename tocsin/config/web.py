"""Settings for the web page."""

from tocsin.config.section import Section


class WebSettings(Section):
    """The `[web]` table."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = 8650
    """The port to listen on."""
