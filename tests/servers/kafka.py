"""A real Apache Kafka from its Maven jars: one node that listens in four ways."""

import secrets
import socket
from contextlib import closing

import trustme
from cryptography.hazmat.primitives import serialization

from tests.servers import process
from tests.servers.process import LOOPBACK
from tocsin.config.cluster import KafkaSettings
from tocsin.errors import UnavailableError
from tocsin.stream.kafka import Kafka

VERSION = "4.3.1"
USER, PASSWORD = "tocsin", "a-password-for-tests"

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tocsin</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
    <version>{VERSION}</version>
  </dependency></dependencies>
</project>"""
_LISTENERS = ("PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT", "CONTROLLER")
_LOGINS = {
    "plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
    "scram-sha-512": "scram.ScramLoginModule required;",
}


class Certificates:
    """An authority, and a certificate for loopback that servers and clients both show."""

    def __init__(self, folder):
        authority = trustme.CA()
        issued = authority.issue_cert(LOOPBACK)
        self.ca, self.cert, self.key = (folder / f"{name}.pem" for name in ("ca", "cert", "key"))
        authority.cert_pem.write_to_path(self.ca)
        issued.cert_chain_pems[0].write_to_path(self.cert)
        # Java reads only this form of key.
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
        self.key.write_bytes(key.private_bytes(*form, serialization.NoEncryption()))


class Broker(process.Server):
    """`addresses` has a host:port for each security protocol. SSL wants a client's certificate."""

    def __init__(self, folder):
        java = process.program("java", "run Kafka")
        libraries = process.installed(f"kafka-{VERSION}", _install) / "libs/*"
        ports = dict(zip(_LISTENERS, process.free_ports(len(_LISTENERS)), strict=True))
        self.addresses = {name: f"{LOOPBACK}:{port}" for name, port in ports.items()}
        self.certificates = Certificates(folder)
        properties = folder / "server.properties"
        properties.write_text("".join(f"{k}={v}\n" for k, v in self._properties(folder).items()))
        java = [java, "-Xmx384m", *process.JVM_OPTIONS, "-cp", libraries]
        scram = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
        format_ = ["format", "-t", "tocsin-tests", "-c", properties, "-S", scram]
        process.run_installer(*java, "kafka.tools.StorageTool", *format_)
        command = [*java, "kafka.Kafka", properties]
        super().__init__("Kafka", command, ready=self._is_ready, log=folder / "output.log")

    def settings(self, **changes):
        """Return settings for a topic and a group that nothing has used."""
        name = f"test-{secrets.token_hex(4)}"
        usual = {"brokers": self.addresses["PLAINTEXT"], "partitions": 3, "session_timeout": "6s"}
        return KafkaSettings(**{"topic": name, "group": name} | usual | changes)

    def _is_ready(self):
        try:
            socket.create_connection(self.addresses["PLAINTEXT"].split(":")).close()
            with closing(Kafka(self.settings())) as kafka:
                kafka.topics()
        except (ConnectionError, UnavailableError):
            return False
        return True

    def _properties(self, folder):
        pems = self.certificates
        (keystore := folder / "keystore.pem").write_text(
            pems.key.read_text() + pems.cert.read_text()
        )
        listeners = [f"{name}://{address}" for name, address in self.addresses.items()]
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners[:-1]),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in _LISTENERS
            ),
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "broker.heartbeat.interval.ms": 500,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "log.cleaner.dedupe.buffer.size": 2**21,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": pems.ca,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(_LOGINS).upper(),
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": (
                f"org.apache.kafka.common.security.{login}"
            )
            for listener in ("sasl_ssl", "sasl_plaintext")
            for mechanism, login in _LOGINS.items()
        }


def _install(folder):
    maven = process.program("mvn", "install Kafka")
    folder.mkdir()
    (folder / "pom.xml").write_text(_POM)
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=libs"]
    process.run_installer(maven, "--batch-mode", "--quiet", *goal, cwd=folder)


def environment_of(settings):
    """Return the variables that give a command these Kafka settings."""
    variables = {"TOCSIN_PSEUDONYM_KEY": "a-pseudonym-key-for-tests"}
    for name in settings.model_fields_set:
        value = getattr(settings, name)
        if name == "password":
            value = value.get_secret_value()
        elif name == "session_timeout":
            value = f"{value.seconds}s"
        variables[f"TOCSIN_KAFKA__{name.upper()}"] = str(value)
    return variables
