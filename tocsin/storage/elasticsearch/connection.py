"""Requests to the server, and what each kind of failure means."""

import ssl
from collections.abc import Container
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from tocsin.config.elasticsearch import ElasticsearchSettings
from tocsin.errors import ConfigError, StoreError, TocsinError, UnavailableError, needs_extra

with needs_extra("cluster"):
    import elastic_transport
    from elastic_transport.client_utils import basic_auth_to_header

Json = dict[str, Any]

TIMEOUT_SECONDS = 60
CONNECTIONS = 16

# An index is missing or closed while a cluster starts, and while a snapshot is being restored.
_PASSING = ("cluster_block", "index_not_found", "index_closed")


class _Serializer(elastic_transport.JsonSerializer):
    """Knows Tocsin's records, and is several times faster than the standard library."""

    def json_dumps(self, data: Any) -> bytes:
        return msgspec.json.encode(data)

    def json_loads(self, data: bytes) -> Any:
        return msgspec.json.decode(data)


class Connection:
    """A pool of connections to one address, for any number of threads."""

    def __init__(self, settings: ElasticsearchSettings) -> None:
        if not settings.url:
            raise ConfigError("This needs Elasticsearch: set elasticsearch.url.")
        self.settings = settings
        url = urlsplit(settings.url)
        secure = url.scheme == "https"
        node = elastic_transport.NodeConfig(
            url.scheme,
            url.hostname or "",
            url.port or (443 if secure else 80),
            path_prefix=url.path,
            headers={"accept": "application/json", **_login(settings)},
            ssl_context=_trust(settings) if secure else None,
            request_timeout=TIMEOUT_SECONDS,
            connections_per_node=CONNECTIONS,
        )
        # No hidden retries: a compare-and-set that was sent twice would report a false conflict.
        self._transport = elastic_transport.Transport(
            [node], serializers={"application/json": _Serializer()}, max_retries=0
        )

    def request(
        self,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        *,
        allow: Container[int] = (),
        **parameters: str | int,
    ) -> Json:
        """Return the answer to a request. Bytes are JSON Lines. Statuses to `allow` are answers."""
        kind = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        try:
            meta, answer = self._transport.perform_request(
                method,
                f"{path}?{urlencode(parameters)}" if parameters else path,
                body=body,
                headers={} if body is None else {"content-type": kind},
            )
        except elastic_transport.SerializationError:
            raise self._not_a_server() from None
        except elastic_transport.TransportError as error:
            raise self._unreachable(error) from error
        if meta.status >= 300 and meta.status not in allow:
            raise self.failure(meta.status, answer.get("error") if isinstance(answer, dict) else "")
        if not isinstance(answer, dict):
            raise self._not_a_server()
        return answer

    def failure(self, status: int, error: Json | str | None) -> TocsinError:
        """Return the error to raise for a request, or an item of one, that the server refused."""
        server, reason = f"Elasticsearch at {self.settings.url}", reason_of(error) or status
        if is_passing(status, error):
            return UnavailableError(f"{server} is unavailable ({reason}).")
        if status == 401:
            return StoreError(
                f"{server} wants a valid login: set TOCSIN_ELASTICSEARCH__API_KEY, or "
                "elasticsearch.username and TOCSIN_ELASTICSEARCH__PASSWORD."
            )
        if status == 403:
            return StoreError(f"{server} refused ({reason}): grant this login that privilege.")
        return StoreError(f"{server} refused a request ({reason}).")

    def close(self) -> None:
        """Close the connections."""
        self._transport.close()

    def _unreachable(self, error: elastic_transport.TransportError) -> TocsinError:
        server = f"Elasticsearch at {self.settings.url}"
        if isinstance(error, elastic_transport.TlsError) and "EOF" not in error.message:
            return StoreError(
                f"TLS with {server} failed ({error.message}): check the address, and that "
                "elasticsearch.ca_file names the authority that signed its certificate."
            )
        return UnavailableError(f"{server} does not answer: check that it is running.")

    def _not_a_server(self) -> StoreError:
        return StoreError(f"{self.settings.url} is not Elasticsearch: check elasticsearch.url.")


def is_passing(status: int, error: Json | str | None) -> bool:
    """Say whether a refusal is the server's state for now, and no fault of the request."""
    return status in (408, 429) or status >= 500 or reason_of(error).startswith(_PASSING)


def reason_of(error: Json | str | None) -> str:
    """Return the first cause of one of the server's errors."""
    if not isinstance(error, dict):
        return error or ""
    cause = (error.get("root_cause") or [error])[0]
    return f"{cause.get('type')}: {cause.get('reason')}"[:300]


def _login(settings: ElasticsearchSettings) -> dict[str, str]:
    if settings.api_key:
        return {"authorization": f"ApiKey {settings.api_key.get_secret_value()}"}
    if settings.username and settings.password:
        pair = settings.username, settings.password.get_secret_value()
        return {"authorization": basic_auth_to_header(pair)}
    return {}


def _trust(settings: ElasticsearchSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except ssl.SSLError as error:
        raise ConfigError(f"{settings.ca_file} is not a certificate in PEM form.") from error
    # The authority that Elasticsearch makes for itself lacks a field that Python 3.13 demands.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
