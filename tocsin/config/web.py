"""Settings for the web page."""

from pydantic import Field, HttpUrl, SecretStr

from tocsin.config.section import Section


class WebSettings(Section):
    """The `[web]` table."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but a loopback address needs a password."""
    port: int = Field(default=8650, ge=0, le=65535)
    """The port to listen on; 0 picks a free one."""
    password: SecretStr | None = Field(default=None, min_length=12)
    """What the page asks for, under any user name. Unset: it asks for nothing."""
    url: HttpUrl | None = None
    """The address that people open, where that is a name of your own or a proxy's."""

    @property
    def address(self) -> str:
        """Where a browser finds the page, with no slash at the end."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)  # noqa: S104
        own = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        return str(self.url or own).rstrip("/")
