"""Settings for Elasticsearch and Grafana."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, FilePath, HttpUrl, SecretStr, model_validator

from tocsin.config.section import Section, Token


def _address(text: str) -> str:
    try:
        url = HttpUrl(text)
    except ValueError:
        raise ValueError("write it in full, with http:// or https:// and any port") from None
    if url.username or url.password:
        raise ValueError("take the user name and password out of it, since it is shown in logs")
    return str(url).rstrip("/")


_Address = Annotated[str, AfterValidator(_address)]


class ElasticsearchSettings(Section):
    """The `[elasticsearch]` table."""

    url: _Address | None = None
    """The server's address. With it set, posts are stored there and not in SQLite."""
    index: str = Field(default="tocsin", pattern=r"^[a-z0-9][a-z0-9_-]{0,23}$")
    """What the names of the indices start with: posts are in tocsin-posts."""
    shards: int = Field(default=1, ge=1, le=1024)
    """The posts index's primary shards, fixed when it is created. Allow one for each 50 GB."""
    username: str | None = None
    """The user to log in as, with the password."""
    password: SecretStr | None = None
    """That user's password."""
    api_key: Token | None = None
    """An API key in its encoded form, in place of a user and password."""
    ca_file: FilePath | None = None
    """The PEM certificate of the authority that signed the server's. Unset: the system's."""

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if bool(self.username) != bool(self.password) or (self.username and self.api_key):
            raise ValueError("give either a username and a password, or an api_key")
        return self


class GrafanaSettings(Section):
    """The `[grafana]` table."""

    url: _Address | None = None
    """The Grafana server that tocsin grafana --push sends the dashboards to."""
    token: Token | None = None
    """The token of a service account with the Admin role."""
    ca_file: FilePath | None = None
    """The PEM certificate of the authority that signed Grafana's. Unset: the system's."""
    elasticsearch_url: _Address | None = None
    """Elasticsearch's address as Grafana reaches it. Unset: elasticsearch.url."""
    prometheus_url: _Address | None = None
    """A Prometheus that scrapes Tocsin, as Grafana reaches it. Unset: no panels that need one."""
