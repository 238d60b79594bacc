"""Reaching a service: the proxy, the certificates to trust, timeouts, and faults as sentences."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from tocsin.config.sources import SourceSettings
from tocsin.errors import ConfigError, SourceError, UnavailableError
from tocsin.ingest.live.backoff import BusyError

MAX_FRAME_BYTES = 2**25
"""Far above what any service allows, since a frame that is refused would come again for ever."""

_FAULTS = (OSError, ImportError)  # A SOCKS proxy in the environment needs a package of its own.


class Network:
    """The way out to the services."""

    def __init__(self, settings: SourceSettings) -> None:
        self.proxy = str(settings.proxy) if settings.proxy else None
        self.ca_file = str(settings.ca_file.expanduser().resolve()) if settings.ca_file else None
        self.stall_seconds = settings.stall_timeout.total_seconds()
        try:
            self._tls = (
                ssl.create_default_context(cafile=self.ca_file)
                if self.ca_file
                else httpx.create_ssl_context()
            )
        except OSError as error:
            raise ConfigError(
                f"{self.ca_file or 'SSL_CERT_FILE'} cannot be read as PEM certificates "
                f"({error.strerror}): mend it, or sources.ca_file."
            ) from error

    async def get(
        self, service: str, url: str, params: Mapping[str, str], headers: Mapping[str, str]
    ) -> httpx.Response:
        """Make one HTTP call, whatever its status."""
        try:
            async with httpx.AsyncClient(
                proxy=self.proxy, verify=self._tls, timeout=self.stall_seconds
            ) as client:
                return await client.get(url, params=params, headers=headers, follow_redirects=True)
        except (httpx.HTTPError, *_FAULTS) as error:
            raise unreachable(service, url, error) from error

    @asynccontextmanager
    async def websocket(
        self, service: str, url: str, headers: Mapping[str, str] = {}, *, ping: bool = False
    ) -> AsyncIterator[ClientConnection]:
        """Connect, and turn every way of losing the connection into `UnavailableError`.

        A stream that may rightly be silent needs `ping` to tell a stall.
        """
        try:
            async with connect(
                url,
                additional_headers=headers,
                proxy=self.proxy or True,
                ssl=self._tls if url.startswith("wss:") else None,
                open_timeout=self.stall_seconds,
                ping_interval=self.stall_seconds / 2 if ping else None,
                ping_timeout=self.stall_seconds / 2,
                close_timeout=1,
                max_size=MAX_FRAME_BYTES,
            ) as socket:
                yield socket
        except InvalidStatus as error:
            raise busy(service, url, error.response.status_code) from error
        except (WebSocketException, *_FAULTS) as error:
            raise unreachable(service, url, error) from error


def host_of(url: object) -> str:
    """Return an address without its path, query or login, any of which may be secret."""
    return urlsplit(str(url)).netloc.rpartition("@")[2]


def unreachable(service: str, url: str, error: BaseException) -> UnavailableError:
    """Say that a connection failed, by the first cause rather than the libraries' wrappings."""
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)
    where = f"{service} at {host_of(url)}"
    for cause in (*causes, *causes[-1].args):  # urllib3 passes a cause as an argument.
        if isinstance(cause, ssl.SSLCertVerificationError):
            return UnavailableError(
                f"The certificate of {where} is not trusted ({cause.verify_message}): "
                "if your network inspects traffic, set sources.ca_file."
            )
        if isinstance(cause, TimeoutError):
            return UnavailableError(f"{where} has gone silent.")
    reason = causes[-1]
    told = getattr(reason, "strerror", None) or str(reason) or type(reason).__name__
    return UnavailableError(f"The connection to {where} failed ({told}).")


def busy(service: str, url: str, status: int, reset: float | None = None) -> BusyError:
    """Say that a service answered with an error that may pass."""
    answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
    return BusyError(f"{service} at {host_of(url)} answered {answer}.", status, reset)


def bad_token(service: str, needed: str) -> SourceError:
    """Say that a service will not let us in, and what to set."""
    variable = f"TOCSIN_SOURCES__{service.upper()}__TOKEN"
    return SourceError(f"{service} refused access: set {variable} to {needed}.")
