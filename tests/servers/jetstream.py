"""A Jetstream server, in both versions, that behaves as Bluesky documents it."""

import json
import threading
import time
from datetime import UTC, datetime, timedelta

from websockets.protocol import State

from tests.servers.local import SocketServer, path_and_query

POSTS = "app.bsky.feed.post"
V2 = "network.bsky.jetstream.subscribeEvents"
DID = "did:plc:someone"


def iso(time_us):
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time_us)).isoformat()


def commit(operation, rkey, time_us, record=None, did=DID, collection=POSTS):
    """Return an event in version 1's form."""
    change = {"rev": "3k2", "operation": operation, "collection": collection, "rkey": str(rkey)}
    change |= {"record": record} if record is not None else {}
    return {"did": did, "time_us": time_us, "kind": "commit", "commit": change}


def in_version_2(event, seq=1):
    kind = event["kind"]
    fields = event["commit"] if kind == "commit" else {kind: event[kind]}
    envelope = {"seq": seq, "did": event["did"], "time": iso(event["time_us"])}
    return {"$type": "message", "payload": {"$type": f"{V2}#{kind}", **envelope, **fields}}


class Jetstream(SocketServer):
    """Keeps a log of events, and replays it from a cursor. Faults are set as attributes."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.url_v2 = f"{self.url}/xrpc/{V2}"
        self.log = []
        self.requests = []
        self.down = False
        self.stalled = False
        self.oldest = 0
        """The place in the log before which nothing can be replayed."""
        self._changed = threading.Condition()

    def post(self, text, *, rkey=None, did=DID, ago=0, operation="create", **record):
        """Add a post that was witnessed some seconds ago, and return its id."""
        rkey, time_us = rkey or f"r{len(self.log)}", self.time_us(ago)
        record = {"text": text, "createdAt": iso(time_us), "langs": ["en"]} | record
        self.add(commit(operation, rkey, time_us, record, did))
        return f"at://{did}/{POSTS}/{rkey}"

    def edit(self, id_, text):
        self.post(text, rkey=id_.split("/")[4], did=id_.split("/")[2], operation="update")

    def delete(self, id_):
        self.add(commit("delete", id_.split("/")[4], self.time_us(), did=id_.split("/")[2]))

    def close_account(self, did, status):
        account = {"did": did, "active": False, "status": status}
        self.add({"did": did, "time_us": self.time_us(), "kind": "account", "account": account})

    def add(self, event):
        """Add an event, or a frame of `raw` text."""
        with self._changed:
            self.log.append(event)
            self._changed.notify_all()

    @staticmethod
    def time_us(ago=0):
        return int((time.time() - ago) * 1e6)

    def refusal(self, request):
        path, query = path_and_query(request.path)
        self.requests.append(query)
        if self.down:
            return 503
        if path not in ("/subscribe", f"/xrpc/{V2}"):
            return 404
        if path != "/subscribe" and "wantedCollections" in query:
            return 400
        request.next = self._start(int(query.get("cursor", 0)))
        return None

    def _start(self, cursor):
        """With no cursor, or one in the future, start live. One too old is clamped."""
        kept = range(self.oldest, len(self.log)) if cursor else ()
        return next((at for at in kept if self.log[at]["time_us"] >= cursor), len(self.log))

    def talk(self, connection):
        second, at = V2 in connection.request.path, connection.request.next
        if second and self.oldest and at == self.oldest:
            notice = {"$type": f"{V2}#info", "name": "OutdatedCursor"}
            connection.send(json.dumps({"$type": "message", "payload": notice}))
        while connection in self.connections and connection.state is State.OPEN:
            with self._changed:
                if self.stalled or at == len(self.log):
                    self._changed.wait(0.05)
                    continue
            event, at = self.log[at], at + 1
            if connection in self.connections:
                frame = event.get("raw") or json.dumps(in_version_2(event, at) if second else event)
                connection.send(frame)
