"""Seeded histories in which a few posts are written, edited, reposted and deleted in any order."""

import random
from datetime import timedelta

import pytest

from tests.making import START, analysis, at, coverage, deletion, post
from tocsin.records import UNKNOWN_ORIGINAL, AnalysedPost, Cursor, Extent, Link, Reject
from tocsin.storage.entries import Correction, Field, Notes, facets_of
from tocsin.storage.store import CURSORS, Batch, Query

WORDS = ("flu", "jab", "لقاح")
ROUND = 12
"""Each round of a history has this many posts of its own, so that deletions never use them up."""


def some(dice, *values):
    return tuple(value for value in values if dice.random() < 0.4)


def random_copy(dice, first):
    """Return one of the many forms in which a post can be seen. Its time and author are fixed."""
    number, original = first + dice.randrange(ROUND), first + dice.randrange(3)
    repost_of = {9: str(original), 10: UNKNOWN_ORIGINAL}.get(number - first)
    made = post(
        number,
        " ".join([f"n{original if repost_of else number}", *some(dice, *WORDS)]),
        hours=number % 7 / 3,
        author=f"a{number // 3}" if number % 4 else None,
        repost_of=repost_of,
        edited_at=dice.choice([None, None, at(8), at(9)]),
        truncated=dice.random() < 0.2,
        terms=some(dice, "flu", "jab"),
        hashtags=some(dice, "x", "y"),
    )
    links = some(dice, Link("clinic", "doubt", 0.9, (Extent(0, 1),)))
    found = analysis(*some(dice, "doubt", "smears"), links=links, model=dice.choice(["m@1", "m@2"]))
    return AnalysedPost(made, found if dice.random() < 0.9 else None)


def random_batch(dice, first):
    number, hour = first + dice.randrange(ROUND), dice.randrange(40)
    return Batch(
        posts=[random_copy(dice, first) for _ in range(dice.randrange(9))],
        deletions=[
            *some(dice, deletion(str(number), lasting=dice.random() < 0.3)),
            *some(dice, *some(dice, deletion(author=f"a{number // 3}"))),
        ],
        coverage=[coverage(hour, hour + 1, terms=some(dice, "flu"))],
        rejects=[Reject(source="f", where=str(hour), reason="r", raw="", seen_at=at(hour))],
        cursors=[Cursor(source="s", position=str(hour))],
    )


def history(seed, rounds):
    """Yield batches, each with what else is done to the store after it."""
    dice = random.Random(seed)
    for first in range(0, rounds * ROUND, ROUND):
        for _ in range(4):
            correction = Correction(techniques=some(dice, "slogans"), themes=(), stance="opposes")
            notes = dice.choice([Notes(narrative="n"), Notes(correction=correction)])
            key, clear = f"test:{first + dice.randrange(ROUND)}", some(dice, "correction")
            expiring = dice.random() < 0.15

            def afterwards(store, key=key, notes=notes, clear=clear, expiring=expiring):
                store.annotate({key: notes}, clear=clear)
                if expiring:
                    store.expire(START + timedelta(days=30), text_before=at(0.5))

            yield random_batch(dice, first), afterwards


def contents(store):
    """Return all that a store holds, having checked that its indices say the same as its posts."""
    entries = {entry.post.key: entry for entry in store.scan(Query())}
    facets = [facet for entry in entries.values() for facet in facets_of(entry)]
    for field in Field:
        expected = {
            (value,): facets.count((name, value)) for name, value in facets if name == field
        }
        assert store.count(Query(), by=[field]).totals() == expected
    for word in WORDS:
        assert {entry.post.key for entry in store.scan(Query(words=word))} == {
            key for key, entry in entries.items() if word in entry.post.text
        }
    authors = {entry.post.author or key for key, entry in entries.items()}
    assert store.count(Query(), authors=True).totals() == {(): len(authors)}
    marks = set(store.coverage(None, None))
    return entries, marks, store.rejects(limit=99), store.state(CURSORS, "s").value


@pytest.mark.parametrize("seed", range(3))
def test_writing_a_batch_twice_is_the_same_as_once(store, seed):
    for batch, afterwards in history(seed, rounds=8):
        store.write(batch)
        once, (_, position) = contents(store), store.changes(None, limit=999)
        again = store.write(batch)
        assert (again.added, again.deleted) == (0, 0)
        assert contents(store) == once
        assert store.changes(position, limit=9)[0] == []
        afterwards(store)


@pytest.mark.cluster
def test_the_two_stores_agree(store, elasticsearch_store):
    for number, (batch, afterwards) in enumerate(history(seed=9, rounds=8)):
        assert elasticsearch_store.write(batch) == store.write(batch)
        if number % 3 == 0:
            elasticsearch_store.write(batch)
        afterwards(elasticsearch_store)
        afterwards(store)
    entries, *rest = contents(store)
    assert contents(elasticsearch_store) == (entries, *rest)
    assert {entry.erased for entry in entries.values()} == {True, False}
