import random
import subprocess
import sys

import numpy as np
import pytest

from tests.analysis.claims import groups, membership, saying, track
from tests.making import analysis, at, coverage, deletion, post, write
from tocsin.analysis.following import behind
from tocsin.analysis.narratives import Status, grouping, narrative, narratives, tracking
from tocsin.analysis.narratives.members import members_of
from tocsin.analysis.narratives.reading import NO_TEXT
from tocsin.analysis.narratives.stories import ACTIVE, RETIRED
from tocsin.analysis.narratives.wording import LABEL_LENGTH, label_of
from tocsin.records import UNKNOWN_ORIGINAL
from tocsin.storage.entries import Entry, Field
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Query

COPIED = "They will not tell you what is really in this new vaccine that they give all our children"


def several(claim, count, hours=0.0, every=0.0, **fields):
    return [
        saying(claim, f"{claim}{hours:g}-{n}", hours + n * every, **fields) for n in range(count)
    ]


def ids(posts):
    return {one.id for one, _ in posts}


def test_like_posts_become_a_narrative_that_is_described(any_store):
    clots = several("clots", 3, 1, 1, found={"techniques": ("doubt",), "stance": "opposes"})
    clots.append(saying("clots", "ar", 5, lang="ar", author=clots[0][0].author, hashtags=("jj",)))
    clots.append(saying("clots", "rt", 6, repost_of="ar"))
    chips = several("chips", 3, 2)
    write(any_store, *clots, *chips, *several("pair", 2), coverage=[coverage(0, 8)])
    track(any_store)

    assert groups(any_store) == [ids(clots), ids(chips)]
    first, second = narratives(any_store, Query())
    assert (first.posts, first.reposts, first.authors, second.posts) == (5, 1, 3, 3)
    assert (first.first_seen, first.last_seen) == (at(1), at(6))
    assert first.techniques == {"doubt": 0.75}
    assert first.stances == {"opposes": 0.75, "neutral": 0.25}
    assert "clots" in first.label
    assert first.typical.post.id in ids(clots)
    assert first.trend.sum() == 5

    (arabic,) = narratives(any_store, Query().where(Field.LANG, "ar"))
    assert (arabic.id, arabic.posts, arabic.label) == (first.id, 1, first.label)
    detail = narrative(any_store, Query(), first.id)
    assert (detail.hashtags, detail.langs) == ({"jj": 1}, {"en": 4, "ar": 1})
    assert narrative(any_store, Query(), "nothing") is None


def test_a_restart_keeps_ids_and_recalls_posts_that_were_waiting(any_store):
    write(any_store, *several("old", 3), *several("slow", 2))
    track(any_store)
    before = membership(any_store)
    write(any_store, saying("old", "later", 1), saying("slow", "third", 1))
    assert behind(any_store)
    track(any_store)

    after = membership(any_store)
    assert after["later"] == after["old0-0"] == before["old0-0"]
    assert after["slow0-0"] == after["slow0-1"] == after["third"]
    assert len(groups(any_store)) == 2
    assert not behind(any_store)


class CrashError(Exception):
    pass


@pytest.mark.parametrize("writes", range(7))
def test_a_crash_before_any_write_changes_nothing(store, tmp_path, monkeypatch, writes):
    monkeypatch.setattr(tracking, "PAGE", 10)
    posts = [saying(f"claim{n % 7}" if n % 4 else f"lone{n}", n, n) for n in range(30)]
    undisturbed = SqliteStore(tmp_path / "undisturbed")
    for one in (store, undisturbed):
        write(one, *posts)
    track(undisturbed)
    allowed = iter(range(writes))

    def crashing(method):
        def call(*arguments):
            if next(allowed, None) is None:
                raise CrashError
            method(*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in ("annotate", "put_states"):
            patch.setattr(store, name, crashing(getattr(store, name)))
        with pytest.raises(CrashError):
            track(store)
    track(store)
    assert membership(store) == membership(undisturbed)
    assert len(groups(store)) == 7
    undisturbed.close()


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_a_file_does_not_change_the_groups(store, seed):
    stories = [several(f"claim{n}", 3 + n, every=1) for n in range(12)]
    posts = [one for story in stories for one in story] + [saying(f"{n}", n) for n in range(200)]
    random.Random(seed).shuffle(posts)
    write(store, *posts)
    track(store)
    assert groups(store) == sorted(map(ids, stories), key=sorted)


@pytest.mark.parametrize("order", [1, -1])
def test_reposts_follow_their_original_however_unlike_they_look(store, order):
    posts = [
        saying("claim", "original", text=f"{COPIED}, so pass it on to everyone you know"),
        saying("other", "cut", text=f"RT @name: {COPIED}, so pass it…", repost_of=UNKNOWN_ORIGINAL),
    ][::order]
    write(store, *posts, (post("bare", "", repost_of="original"), None))
    track(store)
    assert groups(store) == [{"original", "cut", "bare"}]


def test_originals_that_only_open_alike_stay_apart(store):
    write(store, *(saying(f"claim{n}", n, text=f"{COPIED}, and also {n}") for n in range(4)))
    track(store)
    assert groups(store) == []


def test_rare_words_decide_between_posts_that_are_fairly_close(store):
    def fairly_close(claim, texts):
        return [saying(claim, text, text=text, apart=0.7) for text in texts]

    named = fairly_close("one", [f"Modi reviews oxygen tonight {n}" for n in "abc"])
    vague = fairly_close("two", ["a b c d e", "f g h i j", "k l m n o"])
    write(store, *named, *vague)
    track(store)
    write(store, *(later := fairly_close("one", ["Tonight Modi reviews the oxygen"])))
    track(store)
    assert groups(store) == [ids(named + later)]


def test_the_typical_post_is_what_most_of_a_narrative_says(store):
    viral = saying("claim", "viral", text=COPIED)
    reposts = [(post(n, COPIED, repost_of="viral"), viral[1]) for n in range(100)]
    write(store, *several("claim", 20), viral, *reposts)
    track(store)
    assert narratives(store, Query())[0].label == COPIED


def test_a_few_words_make_no_narrative(store):
    write(store, *(saying("so", n, text="@a @b @c so true https://t.example/x") for n in range(5)))
    track(store)
    assert groups(store) == []


def test_the_index_is_bounded_and_a_repost_reopens_a_retired_narrative(store, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_NARRATIVES", 2)
    monkeypatch.setattr(grouping, "MOST_WAITING", 5)
    monkeypatch.setattr(grouping, "REBUILD_AFTER", 1)
    monkeypatch.setattr(tracking, "PAGE", 3)
    monkeypatch.setattr(tracking, "REWIND", 3)
    stories = [one for n in range(4) for one in several(f"claim{n}", 3, n)]
    lone = [saying(f"lone{n}", n) for n in range(12)]
    write(store, *several("slow", 2), *stories, *lone, saying("slow", "too late"))
    track(store)
    assert (len(store.states(ACTIVE)), len(store.states(RETIRED))) == (2, 2)
    assert len(narratives(store, Query())) == 4
    assert membership(store)["too late"] is None

    write(store, saying("anything", "repost", 9, repost_of="claim00-0"))
    track(store)
    largest = narratives(store, Query())[0]
    assert (largest.id, largest.posts) == (membership(store)["claim00-0"], 4)
    assert largest.last_seen == at(9)


def test_old_narratives_are_still_found_after_the_index_has_turned_over_many_times(monkeypatch):
    for bound in ("MOST_WAITING", "REBUILD_AFTER"):
        monkeypatch.setattr(grouping, bound, 500)
    index = grouping.Grouping(0.78)

    def placed(posts):
        for member in members_of(Entry(*one) for one in posts):
            index.add(member)
        return index.take_outcome().members

    old = placed(one for n in range(200) for one in several(f"claim{n}", 3))
    for page in range(30):
        placed(saying(f"{page}-{n}", f"{page}-{n}") for n in range(500))
    later = placed(saying(f"claim{n}", f"later{n}") for n in range(200))
    assert len(later.keys() & old.keys()) >= 196


def test_a_forgotten_post_leaves_no_words_behind(store):
    write(store, *several("secret", 20))
    track(store)
    assert not any(b"Word" in state.value for state in store.states(ACTIVE).values())
    for left in range(19, 0, -1):
        gone = narratives(store, Query())[0].typical.post
        write(store, deletions=[deletion(gone.id)])
        (story,) = narratives(store, Query())
        assert story.posts == left
        assert gone.text.split()[0] not in story.label

    store.expire(at(100), text_before=at(100))
    (story,) = narratives(store, Query())
    assert (story.label, story.typical) == (NO_TEXT, None)


def copies(minutes_apart=0.5, **fields):
    return [
        saying("copied", n, n * minutes_apart / 60, text=f"@user{n} {COPIED} #tag{n}", **fields)
        for n in range(12)
    ]


def test_many_accounts_posting_one_text_within_minutes_are_marked(store):
    posts = copies()
    random.Random(0).shuffle(posts)
    write(store, *posts[:6], *several("other", 20))
    track(store)
    assert narratives(store, Query(), coordinated=True) == []
    write(store, *posts[6:])
    track(store)
    (marked,) = narratives(store, Query(), coordinated=True)
    burst = marked.coordination
    assert (burst.authors, burst.start, burst.end) == (12, at(0), at(5.5 / 60))
    assert b"author " not in store.state(ACTIVE, marked.id).value


@pytest.mark.parametrize(
    "posts",
    [
        pytest.param(copies(minutes_apart=5), id="slow"),
        pytest.param(copies(author="one"), id="one account"),
        pytest.param(copies(author=None), id="accounts unknown"),
        pytest.param(copies(repost_of="original"), id="reposts"),
        pytest.param(several("claim", 12), id="paraphrases"),
    ],
)
def test_what_is_not_coordination(store, posts):
    write(store, *posts)
    track(store)
    (story,) = narratives(store, Query())
    assert story.coordination is None


def statuses(store, *posts, marks):
    write(store, *posts, coverage=marks)
    track(store)
    return {one.label.split()[3]: one.status for one in narratives(store, Query())}


def test_new_growing_steady_and_fading(store):
    background = [post(f"other{n}", hours=n / 5) for n in range(200)]
    assert statuses(
        store,
        *background,
        *several("new", 5, 35),
        *several("growing", 5, 0, 5),
        *several("growing", 20, 31, 0.4),
        *several("steady", 20, 0, 2),
        *several("fading", 30, 0, 1),
        marks=[coverage(0, 40)],
    ) == {name: Status(name) for name in ("new", "growing", "steady", "fading")}


def test_collecting_more_is_not_growth(store):
    background = [post(f"other{n}", hours=n if n < 30 else 35) for n in range(300)]
    story = several("same", 5, 0, 5) + several("same", 45, 31, 0.1)
    assert statuses(store, *background, *story, marks=[coverage(0, 40)]) == {"same": Status.STEADY}


def test_a_gap_is_not_fading(store):
    write(store, *several("claim", 20, 0, 1), coverage=[coverage(0, 20)])
    track(store)
    (story,) = narratives(store, Query(since=at(0), until=at(40)))
    assert story.status is Status.UNKNOWN
    assert np.isnan(story.trend[-1])


def test_a_label_is_the_shared_claim_without_names_or_links():
    texts = [
        "RT @name: Well, I never thought that I would live to see a thing like this happen in my "
        "own town. Regulators pause the vaccine over rare clots, says @Dr_Name https://t.example/1",
        "Rare clots lead regulators to pause vaccine",
    ]
    label = label_of([Entry(post(text=text), analysis()) for text in texts])
    assert label == "Regulators pause the vaccine over rare clots, says @user"
    for opening in ("", "@a @b ", "RT @a: @b "):
        assert label_of([Entry(post(text=f"{opening}It is so"))]) == "It is so"
    assert label_of([Entry(post(text="https://t.example/1 It is so"))]) == "It is so"
    assert len(label_of([Entry(post(text="x" * 5000))])) == LABEL_LENGTH


def test_the_model_groups_a_claim_and_its_near_copies(store, analyser):
    texts = [
        "Regulators pause the Johnson & Johnson vaccine after rare blood clots",
        "Regulators pause Johnson & Johnson vaccine after reports of rare blood clots",
        "Breaking: the Johnson & Johnson vaccine is paused after rare blood clots",
        "Our football team won the cup final on Saturday afternoon",
    ]
    found = analyser.analyse(texts, ["en"] * len(texts))
    write(store, *((post(n, text), found[n]) for n, text in enumerate(texts)))
    track(store)
    assert groups(store) == [{"0", "1", "2"}]


def test_a_model_can_be_loaded_after_the_index():
    program = (
        "from tocsin.analysis.narratives.grouping import Grouping; Grouping(0.8)\n"
        "import tocsin; assert tocsin.analyse(['The clinic opens at nine'])[0].embedding"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
