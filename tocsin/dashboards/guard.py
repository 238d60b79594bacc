"""What every request must get past, and the headers that every answer carries."""

import base64
import secrets
import socket
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin.config.web import WebSettings

HEALTH_PATH = "/healthz"
MAX_QUERY_BYTES = 8_000
MAX_BODY_BYTES = 250_000

_HEADERS = {
    # Plotly writes style sheets as it draws. No script runs but our own files.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware that checks the host, the password, where a write comes from, and sizes."""

    def __init__(self, app: ASGIApp, settings: WebSettings) -> None:
        self._app = app
        self._password = settings.password
        self._names = {"localhost", settings.host.lower(), socket.gethostname().lower()}
        self._public_origin = None
        if url := settings.url:
            self._names.add(url.host or "")
            self._public_origin = "/".join(str(url).split("/")[:3])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer with a refusal, or pass the request on."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        if scope["path"] == HEALTH_PATH:
            app = JSONResponse("ok")
        elif refusal := self._refusal(scope):
            status, detail = refusal
            ask = {"WWW-Authenticate": 'Basic realm="Tocsin", charset="UTF-8"'}
            app = JSONResponse({"detail": detail}, status, ask if status == 401 else None)
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return 400, "The page is not served under that name: set web.url to its address."
        if not self._has_password(headers.get("authorization", "")):
            return 401, "Give the page's password, under any user name."
        if len(scope["query_string"]) > MAX_QUERY_BYTES:
            return 414, "That address is too long: use fewer filters."
        if scope["method"] in ("GET", "HEAD"):
            return None
        # Another site can send a form, but not JSON, and cannot hide where it sends from.
        origins = (None, self._public_origin, f"http://{host}", f"https://{host}")
        if headers.get("origin") not in origins:
            return 403, "Changes are taken only from Tocsin's own page."
        if headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            return 415, "Send the body as application/json."
        size = headers.get("content-length", "")
        if "transfer-encoding" in headers or not size.isdecimal() or int(size) > MAX_BODY_BYTES:
            return 413, f"Send a body of at most {MAX_BODY_BYTES:,} bytes, with its length."
        return None

    def _is_ours(self, host: str) -> bool:
        """Anyone can point a name of theirs at this machine, but a bare address is what it is."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ip_address(name)
        except ValueError:
            return name in self._names
        return True

    def _has_password(self, authorization: str) -> bool:
        if self._password is None:
            return True
        scheme, _, encoded = authorization.partition(" ")
        try:
            given = base64.b64decode(encoded).partition(b":")[2]
        except ValueError:
            return False
        right = secrets.compare_digest(given, self._password.get_secret_value().encode())
        return right and scheme.lower() == "basic"
