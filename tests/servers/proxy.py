"""A loopback server whose answers a test decides, most often by passing them to a real one."""

import json
import ssl
from contextlib import contextmanager

import httpx

from tests.servers.local import HttpServer
from tests.servers.process import LOOPBACK

_OF_ONE_HOP = ("connection", "host", "content-length", "content-encoding", "transfer-encoding")


class _Answering(HttpServer):
    def __init__(self, respond, tls):
        super().__init__(tls)
        self._respond = respond

    def answer(self, call):
        headers = call.headers.items()
        request = httpx.Request(call.command, call.path, headers=headers, content=call.body)
        response = self._respond(request)
        length = {"content-length": len(response.content)}
        call.begin(response.status_code, _passed_on(response.headers) | length)
        call.wfile.write(response.content)


@contextmanager
def serving(answer, authority=None):
    """Yield the address at which `answer` turns each `httpx.Request` into an `httpx.Response`.

    With a `trustme.CA` it speaks TLS.
    """
    tls = authority and ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    if tls:
        authority.issue_cert(LOOPBACK).configure_cert(tls)
    with _Answering(answer, tls) as server:
        yield server.url


@contextmanager
def proxy(url, intervene, authority=None):
    """Yield an address in front of a server. `intervene(request, forward)` gives each response."""
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:

        def forward(request, content=None):
            return client.request(
                request.method,
                str(request.url),
                headers=_passed_on(request.headers),
                content=content or request.content,
            )

        with serving(lambda request: intervene(request, forward), authority) as address:
            yield address


def refusing_items(refuse):
    """Return an intervention that fails the bulk items for which `refuse(id)` gives an outcome."""

    def intervene(request, forward):
        if not request.url.path.endswith("/_bulk"):
            return forward(request)
        lines, passed, items = iter(request.content.splitlines(keepends=True)), [], []
        for line in lines:
            ((verb, target),) = json.loads(line).items()
            source = b"" if verb == "delete" else next(lines)
            outcome = refuse(target["_id"])
            items.append(outcome and {verb: outcome})
            passed += [] if outcome else [line, source]
        answers = iter(forward(request, b"".join(passed)).json()["items"] if passed else [])
        return httpx.Response(200, json={"items": [item or next(answers) for item in items]})

    return intervene


OVERLOADED = {"status": 429, "error": {"type": "es_rejected_execution_exception", "reason": "full"}}


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name not in _OF_ONE_HOP}
