import pytest
import trustme

from tests.making import post
from tests.servers.kafka import PASSWORD, USER
from tests.servers.process import LOOPBACK, free_ports
from tests.servers.triton import Triton
from tocsin.config.cluster import TritonSettings
from tocsin.errors import ConfigError, TocsinError, UnavailableError
from tocsin.inference.triton.client import TritonAnalyser
from tocsin.stream import access, kafka

pytestmark = pytest.mark.cluster

LOGIN = {"username": USER, "password": PASSWORD}


def way_in(broker, protocol, **changes):
    pems = broker.certificates
    needs = {
        "SSL": {"ca_file": pems.ca, "cert_file": pems.cert, "key_file": pems.key},
        "SASL_SSL": {"ca_file": pems.ca, **LOGIN, "mechanism": "SCRAM-SHA-512"},
        "SASL_PLAINTEXT": LOGIN,
    }
    return {"brokers": broker.addresses[protocol]} | needs[protocol] | changes


@pytest.fixture
def other_authority(tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    return tmp_path / "other.pem"


@pytest.mark.parametrize("protocol", ["SSL", "SASL_SSL", "SASL_PLAINTEXT"])
def test_posts_flow_through_a_secured_broker(broker, make_rig, store, tocsin, protocol):
    with make_rig(store, **way_in(broker, protocol)) as rig:
        rig.send(post(1))
        tocsin("worker", "--drain")
    assert list(store.get(["test:1"])) == ["test:1"]


@pytest.fixture
def failure(broker, monkeypatch):
    """Return what connecting raises, with no time for kafka-python to have heard why."""
    broker.start()
    monkeypatch.setattr(kafka, "CONNECT_SECONDS", 0.001)
    monkeypatch.setattr(access, "KNOCK_SECONDS", 120)

    def connect(**settings):
        with pytest.raises(TocsinError) as raised:
            kafka.Kafka(broker.settings(**settings)).topics()
        return raised.value

    return connect


def test_a_refused_connection_to_kafka_is_explained(broker, failure, other_authority):
    down = f"{LOOPBACK}:{free_ports(1)[0]}"
    for protocol, wrong, cause in [
        ("SASL_SSL", {"password": "guessed"}, "Authentication"),
        ("SASL_PLAINTEXT", {"password": "guessed"}, "Authentication"),
        ("SASL_SSL", {"mechanism": "SCRAM-SHA-256"}, "Mechanism"),
        ("SASL_SSL", {"ca_file": other_authority}, "certificate verify failed"),
    ]:
        brokers = f"{down},{broker.addresses[protocol]}"
        error = failure(**way_in(broker, protocol, brokers=brokers, **wrong))
        assert isinstance(error, ConfigError)
        assert cause in str(error)
        assert "guessed" not in str(error)


def test_a_broker_that_only_hangs_up_may_be_down_or_want_more(broker, failure):
    for settings in (
        {"brokers": broker.addresses["SSL"]},
        {"brokers": broker.addresses["SASL_PLAINTEXT"]},
        way_in(broker, "SSL", cert_file=None, key_file=None),
        way_in(broker, "SSL", brokers=broker.addresses["PLAINTEXT"]),
    ):
        error = failure(**settings)
        assert isinstance(error, UnavailableError)
        assert "TLS and login" in str(error)


def test_triton_asks_for_its_key_and_certificates(broker, tmp_path, other_authority):
    pems = broker.certificates
    client = {"ca_file": pems.ca, "cert_file": pems.cert, "key_file": pems.key, "api_key": "a-key"}
    flags = ["--cert", pems.cert, "--key", pems.key, "--client-ca", pems.ca]
    with Triton(tmp_path, *flags, **client) as triton:

        def analyse(**changes):
            settings = TritonSettings(address=triton.settings.address, **client | changes)
            return TritonAnalyser(settings).analyse(["The clinic opens"], ["en"])

        assert analyse()[0].model.startswith("compact-en@")
        for changes in ({"api_key": "another"}, {"api_key": None}, {"ca_file": other_authority}):
            with pytest.raises(ConfigError, match="key and certificates"):
                analyse(**changes)
        with pytest.raises(TocsinError, match=r"\[triton\]"):
            analyse(cert_file=None, key_file=None)
