"""Posts whose embeddings are made to order, so that tests say which of them are alike."""

import zlib

import numpy as np
from msgspec.structs import replace

from tests.making import analysis, post
from tocsin.analysis.embeddings import packed
from tocsin.analysis.monitor import Monitor
from tocsin.analysis.narratives.tracking import Tracking
from tocsin.config.narratives import NarrativeSettings
from tocsin.records import EMBEDDING_SIZE
from tocsin.storage.store import Query


def _random(name):
    return np.random.default_rng(zlib.crc32(name.encode())).normal(size=EMBEDDING_SIZE)


def saying(claim, id_, hours=0.0, *, text=None, found=None, apart=0.4, **fields):
    """A post that makes a claim in its own words, 1 / (1 + apart²) alike to others that do."""
    own = zlib.crc32(str(id_).encode())
    text = text or f"Word{own} is that {claim} w{own} x{own} y{own} z{own}"
    embedding = packed(_random(claim) + apart * _random(text))
    fields = {"author": f"author {id_}"} | fields
    return post(id_, text, hours, **fields), replace(analysis(embedding=embedding), **found or {})


def track(store, **settings):
    """Run a new monitor, as after a restart, until it has caught up."""
    Monitor(store, lambda: [Tracking(store, NarrativeSettings(**settings))]).catch_up()


def membership(store):
    return {entry.post.id: entry.notes.narrative for entry in store.scan(Query())}


def groups(store):
    members = {}
    for id_, narrative in membership(store).items():
        if narrative:
            members.setdefault(narrative, set()).add(id_)
    return sorted(members.values(), key=sorted)
