from tests.making import at, post, write
from tocsin.storage.entries import Field
from tocsin.storage.store import Query


def test_timelines_give_each_value_its_posts_in_order(any_store):
    write(
        any_store,
        post("late", hours=3, hashtags=("a",), author="one"),
        post("first", hours=0, hashtags=("a", "b"), author="one"),
        post("repost", hours=1, hashtags=("a",), repost_of="first"),
        post("nameless", hours=2, hashtags=("a",), lang="ar"),
    )
    (found,) = any_store.timelines(Query(), Field.HASHTAG, opening=2)
    assert (found.name, [entry.post.id for entry in found.opening]) == ("a", ["first", "repost"])
    assert list(found.seconds) == [at(hour).timestamp() for hour in range(4)]
    first, repost, nameless, late = found.authors
    assert first == late != nameless != repost == 0

    narrowed = Query(since=at(0.5)).where(Field.LANG, "en")
    (found,) = any_store.timelines(narrowed, Field.HASHTAG, opening=1)
    assert list(found.seconds) == [at(1).timestamp(), at(3).timestamp()]
    assert not list(any_store.timelines(Query(), Field.NARRATIVE, opening=1))
