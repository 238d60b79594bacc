"""A loopback server whose answers a test decides, most often by passing them to a real one."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.servers.process import LOOPBACK

_OF_ONE_HOP = ("host", "content-length", "content-encoding", "transfer-encoding")


@contextmanager
def serving(answer, authority=None):
    """Yield the address at which `answer` turns each `httpx.Request` into an `httpx.Response`.

    With a `trustme.CA` it speaks TLS.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = self.headers.items()
            response = answer(httpx.Request(self.command, self.path, headers=headers, content=body))
            self.send_response(response.status_code)
            for name, value in _passed_on(response.headers).items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(response.content)))
            self.end_headers()
            self.wfile.write(response.content)

        do_GET = do_POST = do_PUT = do_DELETE = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert(LOOPBACK).configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if authority else 'http'}://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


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
