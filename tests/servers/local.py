"""Small servers on loopback, run on threads, of which every service's stand-in is made."""

import json
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.servers.process import LOOPBACK


def path_and_query(target):
    parts = urlsplit(target)
    return parts.path, dict(parse_qsl(parts.query))


class Call(BaseHTTPRequestHandler):
    """One HTTP request, as `HttpServer.answer` is given it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.route, self.query = path_and_query(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        self.server.owner.calls.append(self)
        with suppress(OSError):
            self.server.owner.answer(self)

    do_POST = do_PUT = do_DELETE = do_CONNECT = do_GET  # noqa: N815

    def reply(self, body, status=200, headers=()):
        """Send bytes as plain text, and anything else as JSON."""
        plain = isinstance(body, bytes)
        body = body if plain else json.dumps(body).encode()
        kind = "text/plain" if plain else "application/json"
        self.begin(status, {"Content-Type": kind, "Content-Length": len(body), **dict(headers)})
        self.wfile.write(body)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        if self.command != "CONNECT":  # Or the client's next request could race the hang-up.
            self.send_header("Connection", "close")
        self.end_headers()

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class HttpServer:
    """A subclass gives `answer(call)`. As a context manager, it serves."""

    def __init__(self, tls=None):
        self.calls = []
        self.stopped = threading.Event()
        self._server = _Listener((LOOPBACK, 0), Call)
        self._server.owner = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://{LOOPBACK}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def calls_to(self, route):
        return [call for call in self.calls if call.route == route]


class SocketServer:
    """A subclass gives `refusal(request)`, an HTTP status or None, and `talk(connection)`."""

    def __init__(self, tls=None):
        self.connections = set()
        self._server = serve(
            self._talk, LOOPBACK, 0, ssl=tls, process_request=self._admit, ping_interval=None
        )
        self.url = f"ws{'s' if tls else ''}://{LOOPBACK}:{self._server.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.drop()
        self._server.shutdown()

    def drop(self):
        """Cut every connection, with no closing handshake."""
        while self.connections:
            with suppress(OSError, KeyError):
                self.connections.pop().socket.shutdown(socket.SHUT_RDWR)

    def _admit(self, connection, request):
        status = self.refusal(request)
        return connection.respond(status, "Refused") if status else None

    def _talk(self, connection):
        self.connections.add(connection)
        with suppress(ConnectionClosed):
            self.talk(connection)
        self.connections.discard(connection)


class Proxy(HttpServer):
    """Tunnels to ports on loopback."""

    def answer(self, call):
        port = int(call.path.rpartition(":")[2])
        with socket.create_connection((LOOPBACK, port)) as far:
            call.begin(200, {})
            other = {far: call.connection, call.connection: far}
            while not self.stopped.is_set():
                for side in select.select(list(other), [], [], 0.1)[0]:
                    if not (data := side.recv(65536)):
                        return
                    other[side].sendall(data)
