"""Listening for browsers."""

import asyncio
import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from tocsin.config.web import WebSettings
from tocsin.errors import ConfigError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def listen(settings: WebSettings) -> socket.socket:
    """Bind the page's port, refusing to face a network without a password."""
    try:
        family, *_, address = socket.getaddrinfo(
            settings.host, settings.port, type=socket.SOCK_STREAM
        )[0]
        proxied = settings.url and settings.url.host not in LOOPBACK_NAMES
        if (proxied or not ip_address(address[0]).is_loopback) and not settings.password:
            raise ConfigError(
                f"At {settings.url if proxied else settings.host} other machines could read the "
                "posts: set TOCSIN_WEB__PASSWORD first."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise ConfigError(
                f"Port {settings.port} is in use, perhaps by another Tocsin: "
                "stop that, or choose another with --port."
            ) from error
        raise ConfigError(
            f"The page cannot listen on {settings.host} port {settings.port} ({error}): "
            "check web.host and web.port."
        ) from error


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the command, which has other jobs to stop."""
        yield


async def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Answer requests until cancelled, then let those under way finish."""
    server = _Server(
        uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="error",
            server_header=False,
            limit_concurrency=256,
            timeout_graceful_shutdown=2,
        )
    )
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
