"""X's API v2, as documented: rules, the filtered stream, recent search and batch compliance."""

import itertools
import json
import queue
import re
from datetime import UTC, datetime

from tests.servers.local import HttpServer

TOKEN = "the-bearer-token"
STREAM = "/2/tweets/search/stream"
RULES = f"{STREAM}/rules"
SEARCH = "/2/tweets/search/recent"
JOBS = "/2/compliance/jobs"


def matches(query, text):
    wanted, _, excluded = query.lower().partition(")")

    def any_in(part):
        return any(one.strip('"') in text.lower() for one in re.findall(r'"[^"]+"|#\w+', part))

    return any_in(wanted) and not any_in(excluded)


class XApi(HttpServer):
    """`faults[route]` lists the (body, status, headers) to answer with before behaving."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.rules = []
        self.tweets = []
        self.removed = {}
        """The reason that a compliance job gives, by id."""
        self.faults = {}
        self.keep_alive = 0.05
        self.page_size = 100
        self.stream = None
        self._uploaded = []
        self._ids = itertools.count(1_900_000_000_000_000_001)

    def post(self, text, includes=(), **fields):
        """Publish a post, and return its id."""
        id_ = str(next(self._ids))
        tweet = {"id": id_, "text": text, "lang": "en", "author_id": "7"}
        tweet |= {"created_at": datetime.now(UTC).isoformat(), "edit_history_tweet_ids": [id_]}
        self.tweets.append(tweet | fields)
        included = {"users": [{"id": "7", "username": "someone"}], "tweets": list(includes)}
        if rules := [rule for rule in self.rules if matches(rule["value"], text)]:
            line = {"data": tweet | fields, "includes": included, "matching_rules": rules}
            self.send(json.dumps(line).encode())
        return id_

    def send(self, line):
        if stream := self.stream:
            stream.put(line)

    def drop(self, *, cleanly=False):
        """End the stream, as HTTP says or by cutting the connection."""
        stream, self.stream = self.stream, None
        stream.put("close" if cleanly else "cut")

    def answer(self, call):
        if self.faults.get(call.route):
            call.reply(*self.faults[call.route].pop(0))
        elif call.route.startswith("/signed"):
            self._signed(call)
        elif call.headers["Authorization"] != f"Bearer {TOKEN}":
            call.reply({"title": "Unauthorized", "detail": "Unauthorized"}, 401)
        elif call.route.startswith(JOBS):
            polls = len(self.calls_to(f"{JOBS}/1"))
            status = "created" if call.command == "POST" else "in_progress"
            urls = dict.fromkeys(["upload_url", "download_url"], f"{self.url}/signed")
            call.reply({"data": {"id": "1", "status": "complete" if polls > 1 else status, **urls}})
        else:
            {STREAM: self._stream, RULES: self._rules, SEARCH: self._search}[call.route](call)

    def _rules(self, call):
        order = json.loads(call.body or "{}")
        gone = order.get("delete", {}).get("ids", [])
        self.rules = [rule for rule in self.rules if rule["id"] not in gone]
        for rule in order.get("add", []):
            if len(rule["value"]) > 1024:
                return call.reply({"errors": [{"value": rule["value"], "title": "RuleTooLong"}]})
            self.rules.append(rule | {"id": str(next(self._ids))})
        return call.reply({"meta": {}} | ({"data": self.rules} if self.rules else {}))

    def _stream(self, call):
        if not self.rules:
            return call.reply({"title": "ConnectionException", "detail": "No rules"}, 409)
        lines = self.stream = queue.Queue()
        call.begin(200, {"Transfer-Encoding": "chunked"})
        try:
            while not self.stopped.is_set():
                try:
                    line = lines.get(timeout=self.keep_alive)
                except queue.Empty:
                    line = b""
                if isinstance(line, str):
                    return call.wfile.write(b"0\r\n\r\n" if line == "close" else b"")
                call.wfile.write(b"%x\r\n%s\r\n\r\n" % (len(line) + 2, line))
        finally:
            self.stream = None if self.stream is lines else self.stream

    def _search(self, call):
        query = call.query
        if len(query["query"]) > 512 or not 10 <= int(query["max_results"]) <= 100:
            return call.reply({"title": "Invalid Request"}, 400)
        start, end = (datetime.fromisoformat(query[name]) for name in ("start_time", "end_time"))
        found = [
            tweet
            for tweet in reversed(self.tweets)
            if start <= datetime.fromisoformat(tweet["created_at"]) < end
            and matches(query["query"], tweet["text"])
        ]
        first = int(query.get("next_token", 0))
        last = first + min(int(query["max_results"]), self.page_size)
        meta = {"next_token": str(last)} if last < len(found) else {}
        return call.reply({"meta": meta} | ({"data": found[first:last]} if found else {}))

    def _signed(self, call):
        if call.command == "PUT":
            self._uploaded = call.body.decode().split("\n")
            return call.reply(b"")
        gone = [id_ for id_ in self._uploaded if id_ in self.removed]
        lines = [{"id": id_, "action": "delete", "reason": self.removed[id_]} for id_ in gone]
        return call.reply("".join(f"{json.dumps(line)}\n" for line in lines).encode())
