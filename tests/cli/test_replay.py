import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tests.making import at
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Query

COMMAND = [sys.executable, "-m", "tocsin", "replay"]
TABLE = (
    "id,date,text,lang\n"
    "1,2026-03-02 09:00,The flu clinic opens at nine,en\n"
    "2,soon,A row with no time,en\n"
    "3,2026-03-02 09:05,La grippe est là et le flu aussi,fr\n"
    "4,2026-03-02 09:10,Rain again today,en\n"
)


def lines(result):
    return [json.loads(line) for line in result.stdout.split("\n") if line]


def test_replay_accounts_for_every_record_and_keeps_the_rejects(tocsin):
    Path("posts.csv").write_text(TABLE, "utf-8")
    result = tocsin("replay", "posts.csv", "--term", "flu")
    assert result.stdout == (
        "Read 4, stored 2, rejected 1 (1 left out by the terms, "
        "1 not analysed for their language).\n"
    )
    assert "read as UTC" in result.stderr
    (counts,) = lines(tocsin("replay", "-", "--json", "--speed", 1e6, stdin=TABLE))
    assert (counts["read"], counts["stored"], counts["added"], counts["known"]) == (4, 3, 1, 2)
    assert [(one["source"], one["where"]) for one in lines(tocsin("rejects", "--json"))] == [
        ("stdin", "line 3"),
        ("posts.csv", "line 3"),
    ]


def test_a_file_that_fails_does_not_stop_the_next(tocsin, store):
    Path("bad.csv").write_text("foo,bar\n1,2\n")
    Path("good.txt").write_text("The clinic opens at nine\n")
    assert "--text-column" in tocsin("replay", "bad.csv", "good.txt", exits=1).stderr
    os.utime("good.txt", (1e9, 1e9))
    tocsin("replay", "good.txt")
    assert len(list(store.scan(Query()))) == 1


@pytest.mark.parametrize(
    "flags",
    [
        ("missing.csv",),
        (".",),
        ("--timezone", "Mars/Base"),
        ("--encoding", "hex"),
        ("--date-format", "DD/MM"),
        ("--covers", "2026-03-02"),
        ("--speed", "0"),
    ],
)
def test_a_wrong_flag_gets_one_sentence(tocsin, flags):
    assert tocsin("replay", "-", *flags, stdin=TABLE, exits=1).stderr.count("\n") == 1


def test_a_replay_that_is_killed_and_run_again_ends_the_same(tocsin, store, tmp_path, monkeypatch):
    monkeypatch.setenv("TOCSIN_PSEUDONYM_KEY", "one key for both stores")
    rows = [f"{at(number / 60)},u{number % 7},Dose {number % 20}\n" for number in range(3000)]
    table = "date,author,text\n" + "".join(rows)
    with subprocess.Popen([*COMMAND, "-"], stdin=subprocess.PIPE) as process:
        process.stdin.write(table[: len(table) // 2].encode())
        process.stdin.flush()
        while process.poll() is None and not store.extent():
            time.sleep(0.02)
        process.kill()
    assert 0 < len(list(store.scan(Query()))) < 3000
    tocsin("replay", "-", stdin=table)
    tocsin("replay", "-", "--data", "clean", stdin=table)

    def held(one):
        return [(entry.post.key, entry.post.text, entry.techniques) for entry in one.scan(Query())]

    clean = SqliteStore(tmp_path / "clean")
    assert len(held(store)) == 3000
    assert held(store) == held(clean)
    assert store.coverage(None, None) == clean.coverage(None, None)


def test_serve_stays_up_after_loading():
    Path("posts.csv").write_text(TABLE, "utf-8")
    command = [*COMMAND, "posts.csv", "--serve", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            address = run.stderr.readline().split()[-1]
            assert run.stdout.readline().startswith("Read 4, stored 3")
            assert httpx.get(address, trust_env=False, timeout=60).status_code == 200
        finally:
            run.terminate()


def test_classify_answers_each_post_under_its_own_id_and_stores_nothing(tocsin, tmp_path):
    text = " R&amp;D 😀\0\r\nThese evil corrupt criminals are poisoning our children!"
    posts = [
        {"id": 7, "text": text, "lang": "en", "date": "03/04/2021"},
        {"id": "007", "text": "ฉีดวัคซีนแล้ววันนี้"},
        {"id": 7, "text": text, "lang": "en"},
        {"id": "empty", "text": ""},
    ]
    result = tocsin("classify", "-", stdin="".join(json.dumps(one) + "\n" for one in posts) + "{")
    first, thai, again, empty = answers = lines(result)
    assert [(one["id"], one["text"]) for one in answers] == [
        (one["id"], one["text"]) for one in posts
    ]
    assert first == again
    assert first["techniques"]
    assert all(0 <= span["start"] < span["end"] <= len(text) for span in first["spans"])
    assert (thai["lang"], thai["techniques"], empty["techniques"]) == ("th", None, None)
    assert "line 5" in result.stderr
    assert not (tmp_path / "data").exists()
