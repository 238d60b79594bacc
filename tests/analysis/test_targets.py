from tests.making import analysis, post, write
from tocsin.analysis.targets import Target, targets
from tocsin.records import Link
from tocsin.storage.entries import Field
from tocsin.storage.store import Query


def aiming(id_, *aims, **fields):
    links = tuple(Link(target, technique, 0.9, ()) for target, technique in aims)
    return post(id_, **fields), analysis(*{link.technique for link in links}, links=links)


def test_the_table_counts_originals_over_any_filter(any_store):
    write(
        any_store,
        aiming(1, ("pfizer", "doubt"), ("pfizer", "smears"), author="a"),
        aiming(2, ("pfizer", "doubt"), ("a|b", "smears"), author="a", lang="ar"),
        aiming(3, ("pfizer", "doubt"), repost_of="1"),
        post(4),
    )
    table = targets(any_store, Query())
    assert table.targets == [
        Target("pfizer", 2, 1, {"doubt": 2, "smears": 1}),
        Target("a|b", 1, 1, {"smears": 1}),
    ]
    assert set(table.techniques) == {"doubt", "smears"}
    assert targets(any_store, Query(), top=1).targets == table.targets[:1]
    assert targets(any_store, Query().where(Field.TARGET, "a|b")).targets == table.targets[1:]
    assert targets(any_store, Query().where(Field.LANG, "ar")).targets[1].techniques == {"doubt": 1}
    assert targets(any_store, Query().where(Field.LANG, "fr")).targets == []
