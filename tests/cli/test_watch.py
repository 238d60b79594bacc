import json
import re
import signal
import sys

import httpx
import pytest

from tests.servers import mastodon, x
from tests.servers.jetstream import Jetstream
from tests.servers.process import Server, wait_for
from tocsin.analysis.coverage import covered_periods
from tocsin.storage.store import Query


@pytest.fixture(autouse=True)
def jetstream(monkeypatch):
    with Jetstream() as server:
        monkeypatch.setenv("TOCSIN_SOURCES__BLUESKY__HOSTS", json.dumps([server.url_v2]))
        yield server


@pytest.fixture
def watching(tmp_path):
    def watching(*arguments, ready):
        command = [sys.executable, "-m", "tocsin", "watch", *arguments]
        return Server("tocsin watch", command, ready=ready, log=tmp_path / "watch.log")

    return watching


def texts(store):
    return {entry.post.id: entry.post.text for entry in store.scan(Query())}


def interrupt(watch):
    """Press Ctrl-C, and return all that was printed."""
    watch.process.send_signal(signal.SIGINT)
    assert watch.process.wait(60) == 0
    printed = watch.log.read_text()
    assert "Traceback" not in printed
    assert "Warning" not in printed
    return printed


def test_nothing_is_lost_across_a_drop_and_a_kill(jetstream, watching, store):
    expected = {}

    def publish(count):
        for _ in range(count):
            text = f"Measles case {len(jetstream.log)}"
            expected[jetstream.post(text)] = text
            jetstream.post("Lunch was good")

    with watching("measles", "--no-serve", ready=lambda: jetstream.connections) as watch:
        publish(20)
        deleted = jetstream.post("Measles, said in haste")
        edited = jetstream.post("Measles at school")
        jetstream.post("Measles, from someone who leaves", did="did:plc:leaving")
        jetstream.drop()
        publish(20)
        wait_for(lambda: len(texts(store)) == 43 and store.coverage(None, None))

        publish(100)
        watch.kill()
        publish(20)
        jetstream.delete(deleted)
        jetstream.close_account("did:plc:leaving", "deleted")
        jetstream.edit(edited, "It was chickenpox")
        expected[edited] = "It was chickenpox"
        jetstream.post("Lunch was bad", operation="update")

        watch.start()
        publish(1)
        wait_for(lambda: texts(store) == expected, "exactly the posts published")
        wait_for(lambda: covered_periods(store.coverage(None, None))[-1][1] >= store.extent()[1])
        publish(1)  # Once this is stored, all before it has been tallied.
        wait_for(lambda: texts(store) == expected)
        printed = interrupt(watch)

    assert re.search(r"Stopped\. Posts read: \d+; stored: \d+; deleted: 2; rejected: 0\.", printed)
    assert {mark.terms for mark in store.coverage(None, None)} == {("measles",)}
    assert all(entry.analysis and "did:" not in entry.post.author for entry in store.scan(Query()))


@pytest.mark.parametrize("x_token", [x.TOKEN, "wrong"])
def test_sources_run_together_and_fail_alone(
    jetstream, watching, store, monkeypatch, tmp_path, x_token
):
    with x.XApi() as x_api, mastodon.MastodonServer() as server:
        (tmp_path / "tocsin.toml").write_text(
            f"terms = ['#measles']\nsources.x.url = '{x_api.url}'\n"
            f"sources.mastodon.server = '{server.url}'"
        )
        monkeypatch.setenv("TOCSIN_SOURCES__X__TOKEN", x_token)
        monkeypatch.setenv("TOCSIN_SOURCES__MASTODON__TOKEN", mastodon.TOKEN)
        let_in = x_token == x.TOKEN
        x_api.keep_alive = 20

        def ready():
            tried = x_api.stream if let_in else x_api.calls
            return tried and jetstream.connections and server.streaming.listeners("measles")

        with watching("--port", "0", ready=ready) as watch:
            ids = {jetstream.post("#measles"), server.post("#measles")["uri"]}
            ids |= {x_api.post("#measles")} if let_in else set()
            wait_for(lambda: texts(store).keys() == ids)
            wait_for(lambda: let_in or "X refused access" in watch.log.read_text())
            address = re.search(r"dashboard is at (\S+)", watch.log.read_text())[1]
            assert httpx.get(f"{address}/healthz", timeout=60, trust_env=False).is_success
            printed = interrupt(watch)
    assert ("X refused access" in printed) != let_in


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ([], "There is nothing to watch for"),
        (["--", "-spam"], "There is nothing to watch for"),
        (["measles", "--source", "x"], "set TOCSIN_SOURCES__X__TOKEN"),
        (["measles", "--source", "mastodon"], "set sources.mastodon.server"),
    ],
)
def test_what_is_missing_is_named_before_connecting(tocsin, jetstream, arguments, told):
    assert told in tocsin("watch", *arguments, exits=1).stderr
    assert not jetstream.requests


def test_a_bad_key_for_the_only_source_ends_the_command(tocsin, monkeypatch):
    with x.XApi() as x_api:
        monkeypatch.setenv("TOCSIN_SOURCES__X__URL", x_api.url)
        monkeypatch.setenv("TOCSIN_SOURCES__X__TOKEN", "wrong")
        result = tocsin("watch", "measles", "--source", "x", "--no-serve", exits=1)
    assert result.stderr.splitlines()[-1].startswith("X refused access")
