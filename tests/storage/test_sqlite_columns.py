import random
from contextlib import closing
from datetime import timedelta

import pytest

from tests.making import at, deletion, post, write
from tests.storage.test_contract import random_entry, random_query
from tocsin.storage.entries import Field, Notes
from tocsin.storage.sqlite import SqliteStore, columns
from tocsin.storage.store import Query


@pytest.mark.parametrize("most_bytes", [columns.MOST_BYTES, 2000])
def test_what_is_kept_in_memory_follows_another_writer(store, tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr(columns, "MOST_BYTES", most_bytes)
    dice = random.Random(5)
    questions = [
        (
            random_query(dice).between(at(0), at(60)),
            {
                "by": dice.sample([Field.HASHTAG, Field.NARRATIVE, Field.TECHNIQUE], number % 3),
                "step": dice.choice([None, timedelta(minutes=90)]),
                "authors": number % 2 == 0,
            },
        )
        for number in range(24)
    ]
    counted = 0
    for turn in range(12):
        with closing(SqliteStore(tmp_path / "data")) as other:
            entries = [random_entry(dice, dice.randrange(150)) for _ in range(20)]
            write(other, *((entry.post, entry.analysis) for entry in entries))
            write(other, deletions=[deletion(str(dice.randrange(150)))])
            other.annotate({f"test:{dice.randrange(150)}": Notes(narrative=f"n{turn % 3}")})
            for query, how in questions:
                kept, afresh = store.count(query, **how), other.count(query, **how)
                assert kept.groups == afresh.groups
                assert kept.values.tolist() == afresh.values.tolist()
                counted += kept.values.sum()
    assert counted > 500


def test_an_hour_whose_only_post_came_and_went_in_one_batch_counts_as_empty(store):
    write(store, *(post(hour, hours=hour) for hour in range(3)), deletions=[deletion("1")])
    counts = store.count(Query(since=at(0), until=at(3)), step=timedelta(hours=1))
    assert counts.values.tolist() == [[1, 0, 1]]
