"""Records for tests, with everything but what a test is about filled in."""

from datetime import UTC, datetime, timedelta

from tocsin.records import AnalysedPost, Analysis, Coverage, Deletion, Post
from tocsin.storage.store import Batch

START = datetime(2026, 3, 2, tzinfo=UTC)


def at(hours=0.0):
    return START + timedelta(hours=hours)


def post(id_="1", text="The clinic opens at nine", hours=0.0, **fields):
    time = at(hours)
    defaults = {"platform": "test", "created_at": time, "seen_at": time, "lang": "en"}
    return Post(id=str(id_), text=text, **defaults | fields)


def analysis(*techniques, **fields):
    return Analysis(techniques=techniques, **{"model": "test@1", "stance": "neutral"} | fields)


def deletion(id_=None, **fields):
    return Deletion(id=id_, **{"platform": "test", "seen_at": START} | fields)


def coverage(start, end, **fields):
    return Coverage(start=at(start), end=at(end), **{"source": "test", "platform": "test"} | fields)


def write(store, *posts, **rest):
    """Write posts, each alone (analysed, with nothing found) or paired with its analysis."""
    pairs = [item if isinstance(item, tuple) else (item, analysis()) for item in posts]
    return store.write(Batch(posts=[AnalysedPost(*pair) for pair in pairs], **rest))
