"""Settings for the live sources."""

from datetime import timedelta
from pathlib import Path

from pydantic import Field, HttpUrl, WebsocketUrl, field_validator

from tocsin.config.section import Duration, Section, Token

_JETSTREAM_2 = "bsky.network/xrpc/network.bsky.jetstream.subscribeEvents"
_JETSTREAMS = (
    f"wss://jetstream.us-east.{_JETSTREAM_2}",
    f"wss://jetstream.us-west.{_JETSTREAM_2}",
    "wss://jetstream1.us-east.bsky.network/subscribe",
    "wss://jetstream2.us-west.bsky.network/subscribe",
)


class BlueskySettings(Section):
    """The `[sources.bluesky]` table."""

    enabled: bool = True
    """Whether to listen to Bluesky. It needs no account."""
    hosts: tuple[WebsocketUrl, ...] = Field(
        default=tuple(map(WebsocketUrl, _JETSTREAMS)), min_length=1
    )
    """Jetstream servers, tried in turn. A path under /xrpc means version 2; any other, 1."""


class XSettings(Section):
    """The `[sources.x]` table."""

    token: Token | None = None
    """The app's bearer token. Setting it turns X on, and X charges for each post."""
    monthly_cap: int = Field(default=10_000, ge=0)
    """The most posts to read in a calendar month, in UTC."""
    search_back: Duration = Field(default=timedelta(days=1), le=timedelta(days=6))
    """How much of a gap in the stream to fill by searching; 6d at most."""
    url: HttpUrl = HttpUrl("https://api.x.com")
    """The API's address."""


class MastodonSettings(Section):
    """The `[sources.mastodon]` table."""

    server: HttpUrl | None = None
    """The server to ask, such as https://mastodon.social. Setting it turns Mastodon on."""
    token: Token | None = None
    """A user's token with the scope read:statuses. With one, posts are streamed too."""
    poll_every: Duration = timedelta(seconds=15)
    """The pause between one reading of the hashtags' timelines and the next."""


class SourceSettings(Section):
    """The `[sources]` table."""

    proxy: HttpUrl | None = None
    """The HTTP proxy to reach the sources through. Unset: HTTPS_PROXY and NO_PROXY apply."""
    ca_file: Path | None = None
    """A PEM file of the certificate authorities to trust, in place of the usual ones."""
    stall_timeout: Duration = timedelta(seconds=30)
    """How long a service may be silent before its connection is made again."""

    bluesky: BlueskySettings = BlueskySettings()
    x: XSettings = XSettings()
    mastodon: MastodonSettings = MastodonSettings()

    @field_validator("proxy")
    @classmethod
    def _no_password(cls, proxy: HttpUrl | None) -> HttpUrl | None:
        if proxy and proxy.password:
            raise ValueError("it holds a password, so give it in HTTPS_PROXY instead")
        return proxy
