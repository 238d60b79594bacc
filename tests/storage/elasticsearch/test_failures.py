"""Overload, outages, logins and TLS."""

import base64
from collections import Counter
from contextlib import closing

import httpx
import pytest
import trustme

from tests.making import post, write
from tests.servers.opensearch import fresh_indices
from tests.servers.process import free_ports
from tests.servers.proxy import OVERLOADED, refusing_items, serving
from tocsin.config.elasticsearch import ElasticsearchSettings
from tocsin.errors import ConfigError, StoreError, UnavailableError
from tocsin.records import Cursor
from tocsin.storage.elasticsearch import ElasticsearchStore, documents, index
from tocsin.storage.store import CURSORS, Query, Written

pytestmark = pytest.mark.cluster


def test_only_the_items_that_got_429_are_sent_again(connect):
    tries = Counter()

    def refuse(id_):
        tries[id_] += 1
        return OVERLOADED if id_ == "test:2" and tries[id_] < 3 else None

    store = connect(refusing_items(refuse))
    assert write(store, post(1), post(2), post(3)) == Written(added=3)
    assert tries == {"test:1": 1, "test:2": 3, "test:3": 1}
    assert store.count(Query()).totals() == {(): 3}


def test_lasting_overload_is_unavailability_and_the_cursor_stays(connect, monkeypatch):
    monkeypatch.setattr(index, "RETRY_SECONDS", (0, 0))
    store = connect(refusing_items(lambda id_: OVERLOADED if id_ == "test:2" else None))
    with pytest.raises(UnavailableError, match="rejected_execution"):
        write(store, post(1), post(2), cursors=[Cursor(source="s", position="9")])
    assert store.state(CURSORS, "s") is None


def test_a_document_that_the_server_cannot_parse_is_kept_as_a_reject(connect):
    def spoil(request, forward):
        if request.url.path.endswith("-posts/_bulk"):
            return forward(request, request.content.replace(b'"erased":false', b'"erased":7', 1))
        return forward(request)

    store = connect(spoil)
    written = write(store, post(1), post(2))
    (reject,) = written.failed
    assert (written.added, written.known, reject.where) == (1, 0, "test:1")
    assert "erased" in reject.reason
    assert store.rejects(limit=5) == ([reject], 1)


def test_a_field_outside_the_mapping_stops_the_write_and_rejects_no_post(connect, monkeypatch):
    monkeypatch.setattr(documents, "facets_of", lambda _: {("novel", "x")})
    with pytest.raises(StoreError, match="strict"):
        write(connect(), post())


def test_an_index_that_is_blocked_for_writing_is_waited_for(connect, monkeypatch):
    monkeypatch.setattr(index, "RETRY_SECONDS", ())
    store = connect()
    store.posts.request("PUT", "_settings", {"blocks.write": True})
    try:
        with pytest.raises(UnavailableError, match="cluster_block"):
            write(store, post())
    finally:
        store.posts.request("PUT", "_settings", {"blocks.write": False})
    assert write(store, post()).added == 1


def test_a_shard_that_is_down_is_not_taken_for_a_missing_post(connect):
    def lose_shard(request, forward):
        if request.url.path.endswith("_mget"):
            error = {"type": "no_shard_available_action_exception", "reason": "starting"}
            return httpx.Response(200, json={"docs": [{"error": error}]})
        return forward(request)

    with pytest.raises(UnavailableError, match="no_shard"):
        connect(lose_shard).get(["test:1"])


def test_a_server_that_is_down_is_unavailable():
    store = ElasticsearchStore(ElasticsearchSettings(url=f"http://127.0.0.1:{free_ports(1)[0]}"))
    for call in (lambda: write(store, post()), lambda: store.count(Query()), store.describe):
        with pytest.raises(UnavailableError, match="check that it is running"):
            call()


@pytest.mark.parametrize(
    "response", [httpx.Response(200, html="<p>Hello"), httpx.Response(404, text="Not found")]
)
def test_another_kind_of_server_is_named_as_such(response):
    with serving(lambda _: response) as url, pytest.raises(StoreError, match="not Elasticsearch"):
        ElasticsearchStore(ElasticsearchSettings(url=url)).describe()


@pytest.mark.parametrize(
    ("mappings", "advice"), [({}, "choose another"), ({"_meta": {"tocsin": 99}}, "upgrade")]
)
def test_an_index_that_is_not_ours_to_read_is_left_alone(elasticsearch_url, mappings, advice):
    with (
        fresh_indices(elasticsearch_url) as settings,
        closing(ElasticsearchStore(settings)) as store,
    ):
        store.connection.request("PUT", f"/{store.posts.alias}", {"mappings": mappings})
        with pytest.raises(StoreError, match=advice):
            write(store, post())


def test_a_deleted_index_is_not_made_again_with_guessed_types(elasticsearch_url, monkeypatch):
    monkeypatch.setattr(index, "RETRY_SECONDS", ())
    with (
        fresh_indices(elasticsearch_url) as settings,
        closing(ElasticsearchStore(settings)) as store,
    ):
        store.put_states("kind", {"key": b"1"})
        store.connection.request("DELETE", f"/{settings.index}-state-v1")
        with pytest.raises(UnavailableError, match="index_not_found"):
            store.put_states("kind", {"key": b"2"})


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


def demanding(header):
    def intervene(request, forward):
        allowed = request.headers.get("authorization") == header
        return forward(request) if allowed else httpx.Response(401, text="Unauthorized")

    return intervene


@pytest.mark.parametrize(
    ("login", "header"),
    [
        ({"api_key": "a2V5\n"}, "ApiKey a2V5"),
        (
            {"username": "u", "password": "p:é"},
            f"Basic {base64.b64encode('u:p:é'.encode()).decode()}",
        ),
    ],
)
def test_each_login_works_over_tls_with_an_own_authority(connect, authority, login, header):
    store = connect(demanding(header), authority, ca_file="ca.pem", **login)
    write(store, post())
    assert store.describe().endswith(f"with 1 posts in {store.posts.alias}")


def test_a_wrong_login_is_an_error_that_does_not_show_it(connect):
    with pytest.raises(StoreError, match="TOCSIN_ELASTICSEARCH__API_KEY") as error:
        connect(demanding("ApiKey right"), api_key="hunter2").describe()
    assert "hunter2" not in str(error.value)


def test_a_certificate_from_another_authority_is_refused(connect, authority):
    for trust in ({}, {"ca_file": "ca.pem"}):
        with pytest.raises(StoreError, match="ca_file"):
            connect(demanding(None), trustme.CA(), **trust).describe()


def test_a_ca_file_that_is_no_certificate_is_named(connect, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(ConfigError, match=r"notes\.txt is not a certificate"):
        connect(url="https://127.0.0.1:1", ca_file="notes.txt")


def test_a_login_that_may_only_read_can_search(connect):
    def read_only(request, forward):
        allowed = request.url.path.endswith(("_mapping", "_search", "_mget"))
        error = {"error": {"type": "security_exception", "reason": "unauthorized"}}
        return forward(request) if allowed else httpx.Response(403, json=error)

    writer, reader = connect(), connect(read_only)
    write(writer, post())
    assert writer.extent() == reader.extent() is not None
    with pytest.raises(StoreError, match="privilege"):
        write(reader, post(2))


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"url": "localhost:9200"}, "with http://"),
        ({"url": "https://u:secret@127.0.0.1"}, "take the user name and password out"),
        ({"api_key": "“a2V5”"}, "copy it again"),
        ({"username": "u"}, "a username and a password"),
        ({"index": "Posts,*"}, "pattern"),
    ],
)
def test_wrong_settings_are_refused(settings, advice):
    with pytest.raises(ValueError, match=advice):
        ElasticsearchSettings(**settings)
