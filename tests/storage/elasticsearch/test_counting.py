"""Counts that take more than one request, or that the server estimates."""

import random
from datetime import timedelta

import pytest

from tests.making import analysis, at, post, write
from tocsin.storage.elasticsearch import counting
from tocsin.storage.entries import Field
from tocsin.storage.store import Query

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("step", [None, timedelta(minutes=70)])
@pytest.mark.parametrize(
    "options",
    [
        {"by": [Field.HASHTAG]},
        {"by": [Field.HASHTAG], "top": 30},
        {"by": [Field.HASHTAG], "top": 30, "authors": True},
        {"by": [Field.TECHNIQUE, Field.HASHTAG], "top": 70},
    ],
)
def test_counting_in_many_pages_agrees_with_sqlite(
    store, elasticsearch_store, monkeypatch, step, options
):
    monkeypatch.setattr(counting, "CELLS", 50)
    monkeypatch.setattr(counting, "AUTHOR_CELLS", 50)
    dice = random.Random(3)
    posts = [
        (
            post(
                number,
                hours=dice.uniform(0, 8),
                author=str(dice.randrange(9)),
                hashtags=tuple(f"t{tag}" for tag in dice.sample(range(90), 3)),
            ),
            analysis(*dice.sample(["doubt", "smears", "slogans"], 2)),
        )
        for number in range(150)
    ]
    counts = []
    for one in (store, elasticsearch_store):
        write(one, *posts)
        found = one.count(Query(since=at(0.1234567), until=at(7.9)), step=step, **options)
        counts.append((found.groups, found.values.tolist()))
    assert counts[0] == counts[1]


def test_many_authors_are_estimated_closely(elasticsearch_store):
    write(elasticsearch_store, *(post(one, "", author=str(one), hours=one) for one in range(8000)))
    for authors, error in ((1000, 0.001), (8000, 0.02)):
        counts = elasticsearch_store.count(Query(until=at(authors)), authors=True)
        assert counts.totals()[()] == pytest.approx(authors, rel=error)
