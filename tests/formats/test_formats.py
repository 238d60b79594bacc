"""Whatever an earlier version wrote, this one opens whole. Each numbered folder is one format."""

import gzip
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.formats.reading import KEY, contents
from tests.making import deletion, post, write
from tocsin.analysis.alerts.episodes import list_alerts
from tocsin.analysis.narratives.stories import ACTIVE
from tocsin.config import load_settings
from tocsin.storage.entries import Field
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.sqlite.database import FORMAT
from tocsin.storage.store import Query, Written


@pytest.fixture(params=range(1, FORMAT + 1))
def old_store(request, tmp_path, monkeypatch):
    """A copy of a kept store, with its settings and files in the working folder."""
    shutil.copytree(Path(__file__).with_name(str(request.param)), tmp_path, dirs_exist_ok=True)
    Path("data").mkdir()
    Path("data/tocsin.db").write_bytes(gzip.decompress(Path("tocsin.db.gz").read_bytes()))
    monkeypatch.setenv("TOCSIN_PSEUDONYM_KEY", KEY)
    with closing(SqliteStore(tmp_path / "data", create=False)) as store:
        yield store


def known_to(old, new):
    """Return what is read today, less the fields that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: known_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(known_to, old, new))
    return new


def test_everything_is_read_as_it_was_written(old_store):
    written = json.loads(gzip.decompress(Path("contents.json.gz").read_bytes()))
    assert all(written.values())
    assert known_to(written, contents(old_store)) == written


def test_what_was_deleted_stays_out_and_the_rest_can_still_be_deleted(old_store):
    assert write(old_store, post("deleted"), post("new", author="gone")) == Written(refused=2)
    deletions = [deletion(str(number)) for number in range(14)]
    assert write(old_store, deletions=deletions) == Written(deleted=14)
    assert old_store.search(Query(words="jab"), limit=1) == []
    assert old_store.count(Query(), by=[Field.TECHNIQUE]).totals() == {("doubt",): 1}
    assert old_store.count(Query(), by=[Field.TARGET]).totals() == {}


def test_the_pipeline_goes_on_where_it_was(old_store, tocsin):
    alerts, (narrative,) = list_alerts(old_store), old_store.states(ACTIVE)
    copy = old_store.get(["test:0"])["test:0"]
    write(old_store, (post("new", copy.post.text, 9), copy.analysis))

    tally = json.loads(tocsin("replay", "posts.csv", "--json").stdout)
    assert (tally["added"], tally["known"], tally["refused"]) == (0, 2, 1)
    assert old_store.rejects(limit=9)[1] == 1
    assert list_alerts(old_store) == alerts
    notes = old_store.get(["test:new"])["test:new"].notes
    assert (notes.narrative, notes.themes) == (narrative, ("illness",))


@pytest.mark.usefixtures("old_store")
def test_the_settings_are_still_understood(monkeypatch):
    assert load_settings().alerts.rules["doubters"].technique == ("doubt",)
    Path("any.pem").touch()
    for name in ("KAFKA", "ELASTICSEARCH"):
        monkeypatch.setenv(f"TOCSIN_{name}__PASSWORD", "invented")
    assert load_settings(Path("every-setting.toml")).retention.days == 90
