import json
from dataclasses import dataclass

import pytest

from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import File
from tocsin.ingest.files.reading import Reading
from tocsin.records import Coverage, Deletion, Post, Reject


@dataclass
class Outcome:
    posts: list[Post]
    rejects: list[Reject]
    deletions: list[Deletion]
    coverage: list[Coverage]
    reading: Reading

    @property
    def texts(self):
        return [post.text for post in self.posts]

    @property
    def facts(self):
        return [(post.key, post.created_at, post.author, post.text) for post in self.posts]


def read_path(path, **layout):
    reading = Reading(File(path), Layout(**layout))
    events = list(reading.events())
    kinds = (Post, Reject, Deletion, Coverage)
    return Outcome(*([one for one in events if isinstance(one, kind)] for kind in kinds), reading)


@pytest.fixture
def read(tmp_path):
    """Read bytes, text, or records to be written as JSON Lines."""

    def read_content(content, name="posts.csv", **layout):
        if isinstance(content, list):
            content, name = "".join(json.dumps(one) + "\n" for one in content), "posts.jsonl"
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_path(path, **layout)

    return read_content
