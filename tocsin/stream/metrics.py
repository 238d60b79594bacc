"""What a cluster process tells Prometheus, and its health endpoint."""

import hmac
import json
import logging
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

from tocsin.config.cluster import MetricsSettings
from tocsin.errors import ConfigError, TocsinError, needs_extra

with needs_extra("cluster"):
    from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest

log = logging.getLogger(__name__)

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300, 3600)

RECORDS = Counter("tocsin_records", "Records, by what became of them.", ["outcome"])
LAG = Gauge("tocsin_lag_records", "Records in Kafka that are not yet stored.", ["partition"])
BATCH_RECORDS = Histogram(
    "tocsin_batch_records", "Records in a batch.", buckets=[2**power for power in range(11)]
)
LATENCY_SECONDS = Histogram(
    "tocsin_latency_seconds", "From being sent to Kafka to being stored.", buckets=_SECONDS
)
STAGE_SECONDS = Histogram(
    "tocsin_stage_seconds", "What a batch takes in a stage.", ["stage"], buckets=_SECONDS
)
LEADING = Gauge("tocsin_monitor_leading", "1 in the monitor that holds the lease.")

Probes = Mapping[str, Callable[[], object]]
"""For each part that a process depends on, a cheap call that fails if the part does."""


def count(**outcomes: int) -> None:
    """Add to the number of records with each outcome."""
    for outcome, records in outcomes.items():
        RECORDS.labels(outcome).inc(records)


@contextmanager
def serving(settings: MetricsSettings, probes: Probes) -> Iterator[None]:
    """Serve /metrics and /health on a thread."""
    token = settings.token and f"Bearer {settings.token.get_secret_value()}".encode()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            given = self.headers.get("Authorization", "").encode()
            if self.path == "/health":
                parts = {name: _works(probe) for name, probe in probes.items()}
                status = HTTPStatus.OK if all(parts.values()) else HTTPStatus.SERVICE_UNAVAILABLE
                self._answer(status, "application/json", json.dumps(parts).encode())
            elif self.path != "/metrics":
                self.send_error(HTTPStatus.NOT_FOUND)
            elif token and not hmac.compare_digest(given, token):
                self.send_error(HTTPStatus.UNAUTHORIZED)
            else:
                self._answer(HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest())

        def _answer(self, status: HTTPStatus, kind: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            with suppress(ConnectionError):  # The caller gave up while a probe waited.
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    try:
        address = socket.gethostbyname(settings.host)
        if not (token or ip_address(address).is_loopback):
            raise ConfigError(
                f"At {settings.host} other machines could read the metrics: "
                "set TOCSIN_METRICS__TOKEN first."
            )
        server = ThreadingHTTPServer((address, settings.port), Handler)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Metrics cannot be served on {settings.host}:{settings.port} ({error}): "
            "set another metrics.host or metrics.port."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("Serving /metrics and /health at http://%s:%d.", settings.host, server.server_port)
        try:
            yield
        finally:
            server.shutdown()


def _works(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except TocsinError:
        return False
    return True
