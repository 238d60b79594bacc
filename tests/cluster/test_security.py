import pytest
import trustme

from tests.making import post
from tests.servers.kafka import PASSWORD, USER
from tests.servers.triton import Triton
from tocsin.config.cluster import TritonSettings
from tocsin.errors import ConfigError, TocsinError
from tocsin.inference.triton.client import TritonAnalyser
from tocsin.stream import kafka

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


@pytest.mark.parametrize("cause", ["Authentication", "certificate verify failed"])
def test_a_refused_connection_to_kafka_is_explained(broker, monkeypatch, other_authority, cause):
    monkeypatch.setattr(kafka, "CONNECT_SECONDS", 4)
    wrong = {"password": "guessed"} if cause == "Authentication" else {"ca_file": other_authority}
    settings = broker.start().settings(**way_in(broker, "SASL_SSL", **wrong))
    with pytest.raises(ConfigError, match=cause) as refusal:
        kafka.Kafka(settings).topics()
    assert "guessed" not in str(refusal.value)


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
        with pytest.raises(TocsinError):
            analyse(cert_file=None, key_file=None)
