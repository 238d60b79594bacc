"""A Mastodon server, as documented: hashtag timelines, statuses, and a stream on another port."""

import html
import itertools
import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from websockets.exceptions import ConnectionClosed

from tests.servers.local import HttpServer, SocketServer

TOKEN = "the-user-token"
TIMELINE = "/api/v1/timelines/tag/"
STATUS = "/api/v1/statuses/"


def status(id_, text, ago=0, **fields):
    return {
        "id": str(id_),
        "uri": f"https://home.example/users/someone/statuses/u{id_}",
        "created_at": (datetime.now(UTC) - timedelta(seconds=ago)).isoformat(),
        "edited_at": None,
        "content": f"<p>{html.escape(text)}</p>",
        "spoiler_text": "",
        "language": "en",
        "account": {"acct": "someone@home.example"},
        "tags": [{"name": tag.lower()} for tag in re.findall(r"#(\w+)", text)],
    } | fields


class Streaming(SocketServer):
    def __init__(self, tls):
        super().__init__(tls)
        self.down = False
        self.tags = {}

    def refusal(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401
        return 503 if self.down else None

    def talk(self, connection):
        for message in connection:
            self.tags.setdefault(connection, set()).add(json.loads(message)["tag"])

    def listeners(self, tag):
        return [one for one in list(self.connections) if tag in self.tags.get(one, ())]

    def publish(self, event, about, payload):
        for tag in about["tags"]:
            frame = {"stream": ["hashtag", tag["name"]], "event": event, "payload": payload}
            for connection in self.listeners(tag["name"]):
                with suppress(ConnectionClosed):
                    connection.send(json.dumps(frame))


class MastodonServer(HttpServer):
    """`faults` lists the (body, status, headers) to answer with before behaving."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.streaming = Streaming(tls)
        self.statuses = {}
        self.faults = []
        self.hashtag_feeds = {"local": "public", "remote": "public"}
        self._ids = itertools.count(95)  # So that ids soon grow a digit.

    def __enter__(self):
        self.streaming.__enter__()
        return super().__enter__()

    def __exit__(self, *_):
        self.streaming.__exit__()
        super().__exit__()

    def post(self, text, **fields):
        """Publish a status, and return it."""
        new = status(next(self._ids), text, **fields)
        self.statuses[new["id"]] = new
        self.streaming.publish("update", new, json.dumps(new))
        return new

    def edit(self, old, text):
        new = old | {"content": f"<p>{text}</p>", "edited_at": datetime.now(UTC).isoformat()}
        self.statuses[new["id"]] = new
        self.streaming.publish("status.update", new, json.dumps(new))

    def delete(self, old):
        del self.statuses[old["id"]]
        self.streaming.publish("delete", old, old["id"])

    def answer(self, call):
        if self.faults:
            call.reply(*self.faults.pop(0))
        elif call.route == "/api/v2/instance":
            access = {"hashtag_feeds": self.hashtag_feeds}
            urls = {"streaming": self.streaming.url}
            call.reply({"configuration": {"urls": urls, "timelines_access": access}})
        elif call.headers.get("Authorization") not in (None, f"Bearer {TOKEN}"):
            call.reply({"error": "The access token is invalid"}, 401)
        elif call.route.startswith(TIMELINE):
            self._timeline(call)
        elif found := self.statuses.get(call.route.removeprefix(STATUS)):
            call.reply(found)
        else:
            call.reply({"error": "Record not found"}, 404)

    def _timeline(self, call):
        tag = {"name": call.route.removeprefix(TIMELINE)}
        tagged = [one for one in list(self.statuses.values()) if tag in one["tags"]]
        if not tagged:
            return call.reply({"error": "Record not found"}, 404)
        limit = min(int(call.query["limit"]), 40)
        if "min_id" in call.query:
            tagged = [one for one in tagged if int(one["id"]) > int(call.query["min_id"])][:limit]
        return call.reply(tagged[::-1][:limit])
