"""What every `Store` does."""

import random
from collections import defaultdict
from datetime import timedelta
from itertools import product

import pytest

from tests.making import START, analysis, at, coverage, deletion, post, write
from tocsin.errors import ConfigError
from tocsin.ingest.terms import Terms
from tocsin.records import MAX_TEXT_LENGTH, UNKNOWN_ORIGINAL, Cursor, Extent, Link, Reject, Span
from tocsin.storage.entries import Correction, Entry, Field, Notes, facets_of
from tocsin.storage.store import (
    CURSORS,
    EXPIRED_AT_ONCE,
    MAX_BUCKETS,
    TOMBSTONE_LIFE,
    Query,
    Written,
)

HOUR = timedelta(hours=1)


def ids(store, query=None):
    return [entry.post.id for entry in store.scan(query or Query())]


def only(store):
    (entry,) = store.scan(Query())
    return entry


def test_a_post_comes_back_whole(any_store):
    written = post(
        text="Poison 💉 لقاح\x00", author="a", url="u", hashtags=("x",), hours=0.123456789
    )
    found = analysis(
        "loaded_language",
        scores={"loaded_language": 0.91},
        spans=(Span(0, 6, "loaded_language"),),
        links=(Link("لقاح", "loaded_language", 0.9, (Extent(9, 13),)),),
        embedding=bytes(range(128)),
    )
    assert write(any_store, (written, found)) == Written(added=1)
    assert any_store.get(["test:1", "test:2"]) == {"test:1": Entry(written, found)}
    assert any_store.extent() == (written.created_at, written.created_at)


def test_an_empty_store_answers_with_nothing(any_store):
    assert any_store.extent() is None
    assert any_store.changes(None, limit=5)[0] == []
    assert any_store.count(Query()).totals() == {(): 0}
    assert any_store.count(Query(), by=[Field.HASHTAG, Field.THEME], authors=True).totals() == {}


def test_writing_again_merges_terms_and_counts_once(any_store):
    write(any_store, post(terms=("flu",)), post(terms=("#flu",)))
    assert write(any_store, post(terms=("jab",), hours=5)) == Written(known=1)
    assert only(any_store).post == post(terms=("#flu", "flu", "jab"))
    assert any_store.count(Query()).totals() == {(): 1}


@pytest.mark.parametrize("order", [1, -1])
def test_a_cut_copy_never_replaces_full_text(any_store, order):
    full = (post(text="The whole text"), analysis("doubt"))
    cut = (post(text="The whole… https://t.co/abcdefgh", truncated=True), analysis())
    for copy in [full, cut][::order]:
        write(any_store, copy)
    assert only(any_store) == Entry(*full)


@pytest.mark.parametrize("order", [1, -1])
def test_the_latest_edit_wins(any_store, order):
    for copy in [post(text="first thoughts"), post(text="second", edited_at=at(1))][::order]:
        write(any_store, copy)
    assert only(any_store).post.text == "second"
    assert ids(any_store, Query(words="second")) == ["1"]
    assert ids(any_store, Query(words="thoughts")) == []


def test_a_new_model_replaces_the_analysis_but_not_the_notes(any_store):
    correction = Correction(techniques=("smears",), themes=(), stance="opposes")
    write(any_store, (post(), analysis("doubt")))
    any_store.annotate({"test:1": Notes(correction=correction), "test:9": Notes(narrative="n")})
    any_store.annotate({"test:1": Notes(narrative="n")})
    write(any_store, (post(), analysis("slogans", model="test@2")))
    assert only(any_store).analysis.model == "test@2"
    assert only(any_store).notes == Notes(narrative="n", correction=correction)
    counts = any_store.count(Query(), by=[Field.NARRATIVE, Field.TECHNIQUE])
    assert counts.totals() == {("n", "smears"): 1}


def test_a_correction_can_be_taken_back(any_store):
    write(any_store, (post(), analysis("doubt")))
    correction = Correction(techniques=("smears",), themes=(), stance="opposes")
    any_store.annotate({"test:1": Notes(narrative="n", correction=correction)})
    any_store.annotate({"test:1": Notes()}, clear=["correction"])
    assert only(any_store).notes == Notes(narrative="n")
    assert any_store.count(Query(), by=[Field.TECHNIQUE]).totals() == {("doubt",): 1}
    assert any_store.count(Query(), by=[Field.CORRECTED]).totals() == {}


def test_a_deleted_post_does_not_come_back(any_store):
    write(any_store, post(1, "measles"), post(2, "measles"))
    assert write(any_store, deletions=[deletion("1")]) == Written(deleted=1)
    any_store.expire(START + 2 * TOMBSTONE_LIFE)
    assert write(any_store, post(1, "measles")) == Written(refused=1)
    assert ids(any_store, Query(words="measles")) == ["2"]
    assert any_store.count(Query()).totals() == {(): 1}


def test_a_deletion_of_an_unknown_post_lasts_while_the_post_could_still_come(any_store):
    write(any_store, deletions=[deletion("1"), deletion("2"), deletion("3", lasting=True)])
    assert write(any_store, post(1)).refused == 1
    any_store.expire(START + 2 * TOMBSTONE_LIFE)
    write(any_store, post(1), post(2), post(3))
    assert ids(any_store) == ["2"]


def test_deleting_an_author_removes_their_posts_past_and_future(any_store):
    write(
        any_store, post(1, author="a"), post(2, author="b"), post(3, author="a", platform="other")
    )
    assert write(any_store, deletions=[deletion(author="a")]).deleted == 1
    write(any_store, post(4, author="a"))
    assert sorted(ids(any_store)) == ["2", "3"]


def test_deleting_an_original_erases_its_reposts_and_keeps_their_count(any_store):
    text = "They say the new jab was never tested on anyone at all, and I believe them too. " * 2
    write(
        any_store,
        post(1, text),
        post(2, text, repost_of="1"),
        post(3, f"RT @someone: {text}"[:139] + "…", repost_of=UNKNOWN_ORIGINAL),
        deletions=[deletion("1")],
    )
    write(any_store, post(2, text, repost_of="1"), post(4, text, repost_of="1"))
    assert [(entry.erased, entry.post.text) for entry in any_store.scan(Query())] == [
        (True, "")
    ] * 3
    assert ids(any_store, Query(words="jab")) == []


def test_retention_drops_text_and_keeps_counts(any_store):
    old = (post(1, "old rumour #tag", hashtags=("tag",), url="u"), analysis("doubt"))
    reject = Reject(source="f", where="line 1", reason="r", raw="old rumour", seen_at=START)
    write(any_store, old, post(2, "new rumour", hours=48), rejects=[reject])
    assert not any_store.expire(at(49), text_before=at(24))
    write(any_store, old)
    assert ids(any_store, Query(words="rumour")) == ["2"]
    assert any_store.get(["test:1"])["test:1"].post == post(1, "")
    assert any_store.count(Query(), by=[Field.TECHNIQUE]).totals() == {("doubt",): 1}
    assert any_store.rejects(limit=5) == ([], 0)


def test_a_backlog_expires_in_steps(any_store):
    many = range(EXPIRED_AT_ONCE + 5)
    write(any_store, *map(post, many), deletions=[deletion(f"gone{number}") for number in many])
    later = START + 2 * TOMBSTONE_LIFE
    assert any_store.expire(later, text_before=later)
    assert len(ids(any_store, Query(words="clinic"))) == 5
    assert not any_store.expire(later, text_before=later)
    assert ids(any_store, Query(words="clinic")) == []
    assert write(any_store, *(post(f"gone{number}") for number in many)).refused == 0


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("VACCINE", ["1", "2"]),
        ("vaccine safe", ["1", "2"]),
        ('"vaccine is safe"', ["1"]),
        ("اللقاح امن", ["3"]),
        ("टीका", ["4"]),
        ("วัคซีน", ["5"]),
        ('safe OR x* NEAR( "', []),
        ("text:safe", []),
    ],
)
def test_words_are_found_in_any_script_and_are_never_query_syntax(any_store, words, expected):
    texts = ["The vaccine is safe", "Safe? #Vaccine", "اللِّقاح آمن", "#टीका लगवाएं", "ฉีดวัคซีนแล้ว"]
    write(any_store, *(post(number, text, hours=number) for number, text in enumerate(texts, 1)))
    assert ids(any_store, Query(words=words)) == expected


@pytest.mark.parametrize(
    ("word", "expected"),
    [("لقاح", "012"), ("اللقاح", "1"), ("لقاح كورونا", "2"), ("التهاب", "3"), ("سم", "")],
)
def test_a_search_finds_what_the_same_term_would_keep(any_store, word, expected):
    texts = ["لقاح جديد", "لا للقاح", "مطعم بلقاح كورونا", "أعراض الالتهاب", "اللقاحات وسم"]
    write(any_store, *(post(number, text, hours=number) for number, text in enumerate(texts)))
    kept = [str(number) for number, text in enumerate(texts) if Terms([word]).match(text, ())]
    assert ids(any_store, Query(words=f'"{word}"')) == kept == list(expected)


def test_a_search_for_nothing_but_punctuation_is_refused(any_store):
    with pytest.raises(ConfigError, match="no letters"):
        any_store.search(Query(words="*"), limit=1)


def test_search_pages_from_the_newest(any_store):
    write(any_store, *(post(number, hours=number) for number in (3, 1, 4, 2)))
    assert [entry.post.id for entry in any_store.search(Query(), limit=2, offset=1)] == ["3", "2"]


def test_changes_follow_write_order(any_store):
    for number in (3, 1, 2):
        write(any_store, post(number, hours=number))
    first, position = any_store.changes(None, limit=2)
    any_store.annotate({"test:1": Notes(narrative="n")})
    write(any_store, post(1, hours=1), post(3, "edited", edited_at=at(9)))
    rest, position = any_store.changes(position, limit=9)
    assert [entry.post.id for entry in first + rest] == ["3", "1", "2", "3"]
    assert any_store.changes(position, limit=9)[0] == []


def test_coverage_that_meets_is_joined_by_source_and_terms(any_store):
    other = coverage(1, 2, terms=("flu",))
    write(any_store, coverage=[coverage(0, 1), coverage(5, 6), other, coverage(2, 3)])
    write(any_store, coverage=[coverage(1, 2), coverage(0, 1)])
    assert any_store.coverage(None, None) == [coverage(0, 3), other, coverage(5, 6)]
    assert any_store.coverage(at(4), at(9)) == [coverage(5, 6)]


def test_rejects_and_cursors_are_kept_once(any_store):
    reject = Reject(source="f", where="line 2", reason="bad", raw="{", seen_at=START)
    for position in ("1", "2"):
        write(any_store, rejects=[reject], cursors=[Cursor(source="s", position=position)])
    assert any_store.rejects(limit=5) == ([reject], 1)
    assert any_store.state(CURSORS, "s").value == b'"2"'


def test_an_erased_reject_stays_erased_when_its_source_is_read_again(any_store):
    reject = Reject(source="f", where="line 2", reason="bad", raw="private", seen_at=START)
    write(any_store, rejects=[reject])
    any_store.erase_rejects([reject])
    write(any_store, rejects=[reject])
    assert any_store.rejects(limit=5) == ([reject.erased()], 1)
    assert "private" not in reject.erased().raw


def test_state_changes_only_from_the_expected_version(any_store):
    assert any_store.swap_state("kind", "key", b"1", None)
    assert not any_store.swap_state("kind", "key", b"2", None)
    first = any_store.state("kind", "key")
    assert any_store.swap_state("kind", "key", b"3", first.version)
    assert not any_store.swap_state("kind", "key", None, first.version)
    any_store.put_states("kind", {"other": b"4", "absent": None})
    states = any_store.states("kind")
    assert {key: state.value for key, state in states.items()} == {"key": b"3", "other": b"4"}
    assert any_store.swap_state("kind", "key", None, states["key"].version)
    assert any_store.state("kind", "key") is None


def random_entry(dice, number):
    def some(*values):
        return tuple(value for value in values if dice.random() < 0.4)

    made = post(
        number,
        " ".join(some("flu", "jab", "mask")),
        hours=dice.uniform(0, 30),
        author=dice.choice([None, *"abcdefg"]),
        lang=dice.choice(["en", "ar"]),
        hashtags=some("x", "y", "z"),
        terms=some("flu", "jab"),
        repost_of=dice.choice([None, None, "0"]),
    )
    found = analysis(*some("doubt", "smears"), themes=some("confirmed", "deceased"))
    return Entry(made, found if dice.random() < 0.9 else None)


def random_query(dice):
    since = at(dice.choice([0, 2, 2.5, dice.uniform(-1, 9)]))
    query = Query(
        since=since,
        until=since + HOUR * dice.choice([0.3, 7, dice.uniform(1, 30)]),
        words=dice.choice(["", "", "flu"]),
        analysed=dice.choice([None, None, True, False]),
    )
    choices = {Field.THEME: ("confirmed", "deceased"), Field.LANG: ("ar",), Field.HASHTAG: ("x",)}
    for field, values in choices.items():
        query = query.where(field, *values) if dice.random() < 0.25 else query
    return query


def values_of(entry, field):
    return {value for name, value in facets_of(entry) if name == field}


def matches(entry, query):
    return (
        query.since <= entry.post.created_at < query.until
        and query.words in ["", *entry.post.text.split()]
        and query.analysed in (None, entry.analysis is not None)
        and all(values_of(entry, field) & set(values) for field, values in query.having.items())
    )


def test_counts_agree_with_counting_by_hand(any_store):
    dice = random.Random(7)
    entries = [random_entry(dice, number) for number in range(1, 400)]
    for some in (entries[:250], entries[150:]):
        write(any_store, *((entry.post, entry.analysis) for entry in some))
    write(any_store, deletions=[deletion(entries.pop().post.id) for _ in range(20)])

    for _ in range(120):
        query, authors = random_query(dice), dice.random() < 0.3
        step = dice.choice([None, HOUR, 3 * HOUR, HOUR / 4, 1.5 * HOUR])
        by = dice.sample(
            [Field.TECHNIQUE, Field.THEME, Field.HASHTAG, Field.KIND], dice.randrange(3)
        )
        wanted = [entry for entry in entries if matches(entry, query)]
        cells = defaultdict(set)
        for entry in wanted:
            bucket = (entry.post.created_at - query.since) // step if step else 0
            for group in product(*(values_of(entry, field) for field in by)):
                cells[group, bucket].add((authors and entry.post.author) or entry.post.key)

        counts = any_store.count(query, by=by, step=step, authors=authors)
        assert {
            (group, bucket): count
            for group, row in zip(counts.groups, counts.values.tolist(), strict=True)
            for bucket, count in enumerate(row)
            if count
        } == {cell: len(members) for cell, members in cells.items()}
        assert counts.values.shape[1] == (len(query.bucket_starts(step)) if step else 1)
        assert sorted(ids(any_store, query)) == sorted(entry.post.id for entry in wanted)


def test_top_keeps_the_largest_groups(any_store):
    tags = [("a", "b", "c"), ("b", "c"), ("b", "d")]
    write(any_store, *(post(number, hashtags=some) for number, some in enumerate(tags)))
    counts = any_store.count(Query(), by=[Field.HASHTAG], top=3)
    assert list(counts.totals().items()) == [(("b",), 3), (("c",), 2), (("a",), 1)]


def test_bucket_edges_are_exact_to_the_microsecond(any_store):
    instant = timedelta(microseconds=1)
    since = START + 123_456 * instant
    times = [since + hours * HOUR + nudge * instant for hours in (0, 1, 2) for nudge in (-1, 0)]
    write(any_store, *(post(number, created_at=time) for number, time in enumerate(times)))
    counts = any_store.count(Query(since=since, until=since + 2 * HOUR), step=HOUR)
    assert counts.values.tolist() == [[2, 2]]


def test_the_most_buckets_allowed_can_be_counted(any_store):
    write(any_store, post(1), post(2, hours=MAX_BUCKETS - 1))
    query = Query(since=START, until=at(MAX_BUCKETS))
    (row,) = any_store.count(query, by=[Field.LANG], step=HOUR).values
    assert (len(row), row.nonzero()[0].tolist()) == (MAX_BUCKETS, [0, MAX_BUCKETS - 1])


def test_many_posts_of_one_instant_are_each_read_once(any_store):
    write(any_store, *(post(number, author="a") for number in range(2100)))
    assert len(set(ids(any_store))) == len(ids(any_store)) == 2100
    assert len(any_store.search(Query(), limit=50, offset=2080)) == 20
    assert len(any_store.changes(None, limit=2050)[0]) == 2050
    assert write(any_store, deletions=[deletion(author="a")]).deleted == 2100


def test_a_post_that_is_annotated_before_it_is_followed_keeps_its_place(any_store):
    write(any_store, post(1), post(2), post(3))
    for narrative in "ab":
        any_store.annotate({"test:1": Notes(narrative=narrative)})
    assert [entry.post.id for entry in any_store.changes(None, limit=9)[0]] == ["1", "2", "3"]


def test_the_longest_values_are_stored_and_deleted(any_store):
    word = "ل" * (MAX_TEXT_LENGTH - 1)
    original = post(word, f"#{word}", hashtags=(word,), url=word)
    assert write(any_store, original, post(2, repost_of=word)) == Written(added=2)
    any_store.annotate({original.key: Notes(narrative="n")})
    assert any_store.get([original.key])[original.key].post == original
    any_store.put_states("kind", {word: f'"{word}"'.encode()})
    assert list(any_store.states("kind")) == [word]
    assert write(any_store, deletions=[deletion(word)]).deleted == 1
    assert only(any_store).erased


def test_an_answer_of_no_length_is_empty(any_store):
    write(
        any_store, post(), rejects=[Reject(source="f", where="", reason="", raw="", seen_at=START)]
    )
    assert any_store.search(Query(), limit=0) == []
    assert any_store.rejects(limit=0) == ([], 1)
    assert any_store.count(Query(since=START, until=START), step=HOUR).values.shape == (1, 0)
    assert any_store.count(Query(having={Field.THEME: ()})).totals() == {(): 0}
