"""The embedded store's file: shared, damaged, or not what was expected."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.making import post, write
from tocsin.errors import StoreError, UnavailableError
from tocsin.storage.sqlite import SqliteStore, database
from tocsin.storage.store import Query

FILE = Path("data/tocsin.db")


def executing(statement):
    def execute():
        with closing(sqlite3.connect(FILE, isolation_level=None)) as db:
            db.execute(statement)

    return execute


@pytest.mark.parametrize(
    ("harm", "told"),
    [
        (lambda: FILE.write_bytes(FILE.read_bytes()[:10_000]), "is damaged"),
        (lambda: FILE.write_text("id,text\n" * 999), "not Tocsin's"),
        (executing("UPDATE entries SET body = x'c1'"), "is damaged"),
        (executing("PRAGMA application_id = 1"), "not Tocsin's"),
        (executing(f"PRAGMA user_version = {database.FORMAT + 1}"), "upgrade it"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_as_it_is(store, harm, told):
    write(store, post())
    store.close()
    harm()
    before = FILE.read_bytes()
    with pytest.raises(StoreError, match=told), closing(SqliteStore(FILE.parent)) as opened:
        write(opened, post(terms=("flu",)))
    assert FILE.read_bytes() == before


def test_writers_that_start_together_share_one_new_store():
    together = threading.Barrier(3)

    def start(number):
        together.wait()
        with closing(SqliteStore(Path(str(number // 3)))) as store:
            write(store, post(number), post("shared"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(start, range(30)))
    for folder in range(10):
        with closing(SqliteStore(Path(str(folder)))) as store:
            assert store.count(Query()).totals() == {(): 4}


def test_another_programs_lock_stops_writing_for_now_and_never_reading(monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    with closing(SqliteStore(FILE.parent)) as store:
        with closing(sqlite3.connect(FILE)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(UnavailableError, match="Another program"):
                write(store, post())
            assert store.extent() is None
        assert write(store, post()).added == 1


def test_only_its_owner_can_read_a_store_in_an_open_folder():
    with closing(SqliteStore(Path())) as store:
        write(store, post())
        assert {path.stat().st_mode & 0o777 for path in Path().glob("tocsin.db*")} == {0o600}
