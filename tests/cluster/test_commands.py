"""What the commands say when they have no cluster, or a wrongly set one."""

import json
import threading

import pytest

from tests.servers.jetstream import Jetstream
from tests.servers.process import LOOPBACK, free_ports
from tocsin.cli.wiring import Parts
from tocsin.config import load_settings
from tocsin.config.cluster import KafkaSettings, MetricsSettings
from tocsin.errors import ConfigError, UnavailableError
from tocsin.inference.analyser import LocalAnalyser
from tocsin.storage.sqlite import SqliteStore
from tocsin.stream import kafka
from tocsin.stream.metrics import serving


@pytest.fixture
def nowhere():
    return f"{LOOPBACK}:{free_ports(1)[0]}"


def test_a_worker_needs_kafka(tocsin):
    assert "set kafka.brokers" in tocsin("worker", exits=1).stderr


def test_trying_a_broker_that_is_down_leaves_nothing_open(monkeypatch, nowhere):
    monkeypatch.setattr(kafka, "CONNECT_SECONDS", 0.01)
    down, before = kafka.Kafka(KafkaSettings(brokers=nowhere)), set(threading.enumerate())
    for call in (down.topics, lambda: down.send("a", []), lambda: list(down.read("a", {}, {}))):
        with pytest.raises(UnavailableError, match="check that it is running"):
            call()
    assert set(threading.enumerate()) <= before


def test_a_cluster_needs_a_pseudonym_key(tocsin, monkeypatch, nowhere):
    monkeypatch.setenv("TOCSIN_KAFKA__BROKERS", nowhere)
    monkeypatch.setenv("TOCSIN_SOURCES__BLUESKY__HOSTS", f'["ws://{nowhere}"]')
    assert "TOCSIN_PSEUDONYM_KEY" in tocsin("ingest", "measles", exits=1).stderr


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"kafka": {"brokers": "kafka://here:9092"}}, "host:port"),
        ({"kafka": {"brokers": "here:9092,there"}}, "host:port"),
        ({"kafka": {"retention": "8d"}}, "7 days"),
        ({"kafka": {"username": "someone"}}, "TOCSIN_KAFKA__PASSWORD"),
        ({"kafka": {"ca_file": "missing.pem"}}, "kafka.ca_file"),
        ({"triton": {"cert_file": __file__}}, "key_file"),
        ({"triton": {"api_key": "a=b"}}, "letters"),
    ],
)
def test_wrong_settings_are_explained(table, words):
    with pytest.raises(ConfigError, match=words):
        load_settings(**table)


def test_a_model_named_by_a_flag_runs_in_process(nowhere):
    parts = Parts(load_settings(triton={"address": nowhere}))
    assert not isinstance(parts.analyser, LocalAnalyser)
    assert isinstance(parts.with_flags(model="compact").analyser, LocalAnalyser)


def test_the_doctor_calls_every_part_and_goes_on_past_a_failure(tocsin, monkeypatch, nowhere):
    def working(exits):
        rows = map(json.loads, tocsin("doctor", "--json", exits=exits).stdout.splitlines())
        return {row["part"]: row["ok"] for row in rows}

    with Jetstream() as jetstream:
        monkeypatch.setenv("TOCSIN_SOURCES__BLUESKY__HOSTS", json.dumps([jetstream.url]))
        done = threading.Event()

        def keep_posting():
            while not done.wait(0.05):
                jetstream.post("Hello")

        threading.Thread(target=keep_posting, daemon=True).start()
        try:
            well = working(exits=0)
            monkeypatch.setenv("TOCSIN_TRITON__ADDRESS", nowhere)
            assert working(exits=1) == well | {"model": False}
        finally:
            done.set()
    assert list(well) == ["store", "pseudonym key", "model", "bluesky", "notifications"]


def test_the_doctor_does_not_make_a_store_or_settle_its_key(tocsin, monkeypatch, tmp_path):
    assert "None yet" in tocsin("doctor", "store").stdout
    assert not (tmp_path / "data").exists()
    SqliteStore(tmp_path / "data").close()
    tocsin("doctor", "store")
    monkeypatch.setenv("TOCSIN_PSEUDONYM_KEY", "the-first-key-to-be-used")
    assert Parts(load_settings()).pseudonyms
    monkeypatch.setenv("TOCSIN_PSEUDONYM_KEY", "another-key-altogether")
    assert "another pseudonym key" in tocsin("doctor", "store", exits=1).stdout


def test_metrics_will_not_face_a_network_without_a_token():
    with pytest.raises(ConfigError, match="TOKEN"), serving(MetricsSettings(host="0.0.0.0"), {}):
        pass
