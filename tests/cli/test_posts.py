import json
from pathlib import Path

import pytest

from tests.making import START, analysis, post, write
from tocsin.cli.forgetting import Forgetter
from tocsin.errors import ConfigError
from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.records import Reject
from tocsin.storage.entries import Correction, Notes
from tocsin.storage.store import Query
from tocsin.training.corpora import read_examples

PSEUDONYMS = Pseudonyms("key")


def ids(result):
    return [json.loads(line)["id"] for line in result.stdout.splitlines()]


def test_search_and_export_share_the_filters(tocsin, store):
    write(
        store, (post(1, "Flu jab\x1b[2J"), analysis("doubt")), post(2, "Flu", 1), post(3, "Rain", 2)
    )
    assert ids(tocsin("search", "FLU", "--json")) == ["2", "1"]
    assert "Flu jab [2J" in tocsin("search", "--technique", "doubt").stdout
    assert ids(tocsin("export", "--words", "flu")) == ["1", "2"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl"])
def test_an_export_can_be_read_back(tocsin, store, name):
    write(store, post("1382370945604624386", "اللقاح, آمن", lang="ar"))
    tocsin("export", "-o", name)
    assert json.loads(tocsin("replay", name, "--json").stdout)["known"] == 1


def test_corrections_are_exported_for_training(tocsin, store):
    write(store, post(1), post(2))
    labels = Correction(techniques=("doubt",), themes=("deceased",), stance="opposes")
    store.annotate({"test:2": Notes(correction=labels)})
    tocsin("export", "--format", "corrections", "-o", "labels.jsonl")
    (example,) = read_examples(Path("labels.jsonl"))
    assert (example.techniques, example.themes, example.spans) == (("doubt",), ("deceased",), None)


@pytest.mark.parametrize("naming", [["7"], ["--author", "@Quillon"], ["--author-of", "7"]])
def test_forget_leaves_no_trace_and_a_replay_brings_nothing_back(tocsin, tmp_path, naming):
    Path("posts.csv").write_text(
        "id,date,author,text,lang\n"
        "7,2026-03-02,quillon,Zebraword cures #yakword,fr\n"
        "7,broken,quillon,Zebraword cures #yakword,fr\n"
        "8,2026-03-02,bo,RT @quillon: Zebraword cures #yakword,fr\n"
        "9,2026-03-02,bo,Otherword stays,fr\n"
        "9,broken,bo,Otherword stays,fr\n"
    )

    def on_disk():
        return b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir()).lower()

    tocsin("replay", "posts.csv")
    assert b"zebraword" in on_disk()
    assert "Posts removed: 1. Rejected records erased: 1." in tocsin("forget", *naming).stdout
    for replayed in (False, True):
        if replayed:
            tocsin("replay", "posts.csv")
        assert [word for word in (b"ebraword", b"akword", b"quillon") if word in on_disk()] == []
        assert b"otherword" in on_disk()


def test_forget_finds_a_post_by_key_id_or_link_in_any_store(any_store):
    posts = [post(id_, f"Post {id_}", platform="x") for id_ in ("11", "12", "13", "14")]
    raw = json.dumps({"text": "اللقاح آمن"})
    rejects = [Reject(source="a", where="b", reason="c", raw=raw, seen_at=START)]
    write(any_store, *posts, post(15, "اللقاح آمن", url="https://a.example/1"), rejects=rejects)
    forgetter = Forgetter(any_store, PSEUDONYMS, None)
    names = ["x:11", "12", "https://twitter.com/ana/status/13", "https://a.example/1", "x:99"]
    assert forgetter.forget(forgetter.posts(names)) == (4, 1)
    assert write(any_store, *posts, post(99, platform="x")).refused == 4
    assert [entry.post.id for entry in any_store.scan(Query())] == ["14"]
    assert [reject.raw for reject in any_store.rejects(limit=9)[0]] == [""]


def test_forget_never_guesses(store):
    write(store, *(post(1, platform=name, author=PSEUDONYMS(name, "ana")) for name in "ab"))
    forgetter = Forgetter(store, PSEUDONYMS, None)
    for find, name in [
        (forgetter.posts, ["1"]),
        (forgetter.posts, ["2"]),
        (forgetter.author, "ana"),
        (forgetter.author, "bo"),
        (forgetter.authors_of, ["a:2"]),
    ]:
        with pytest.raises(ConfigError):
            find(name)
    assert Forgetter(store, PSEUDONYMS, "b").author("ana").author == PSEUDONYMS("b", "ana")
