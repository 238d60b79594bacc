"""Settings for Kafka, Triton and the cluster's processes."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, FilePath, SecretStr, model_validator

from tocsin.config.section import Duration, Section

_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$"


def _address(text: str) -> str:
    host, _, port = text.strip().rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16) or set(host) & set("/@, "):
        raise ValueError("write an address as host:port, such as 127.0.0.1:9092")
    return text.strip()


def _addresses(text: str) -> str:
    return ",".join(map(_address, text.split(",")))


class _Connection(Section):
    tls: bool = False
    """Connect with TLS. Giving a CA or a certificate turns it on too."""
    ca_file: FilePath | None = None
    """A PEM file of the authorities to trust. Unset: the system's."""
    cert_file: FilePath | None = None
    """A PEM certificate to show to a server that asks for one."""
    key_file: FilePath | None = None
    """The PEM private key of that certificate."""

    @property
    def encrypted(self) -> bool:
        """Whether to use TLS."""
        return bool(self.tls or self.ca_file or self.cert_file)

    @model_validator(mode="after")
    def _certificate_has_key(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("give cert_file and key_file together")
        return self


class KafkaSettings(_Connection):
    """The `[kafka]` table."""

    brokers: Annotated[str, AfterValidator(_addresses)] | None = None
    """The brokers to start from, as host:port, with commas between them."""
    topic: str = Field(default="tocsin-posts", pattern=_NAME)
    """The topic of posts. Dead letters go to one of the same name with -dead added."""
    group: str = Field(default="tocsin", pattern=_NAME)
    """The workers' consumer group."""
    partitions: int = Field(default=6, ge=1)
    """How many partitions a new topic gets: the most workers that can share it."""
    replicas: int | None = Field(default=None, ge=1)
    """How many copies a new topic gets. Unset: one a broker, up to three."""
    retention: Duration = Field(default=timedelta(days=7), le=timedelta(days=7))
    """How long a new topic keeps records: at most 7d, the time a deletion is sure to be known."""
    session_timeout: Duration = Field(default=timedelta(seconds=20), le=timedelta(seconds=60))
    """How long a worker may be silent before the others take over its partitions."""
    username: str | None = None
    """The name to log in with, by SASL."""
    password: SecretStr | None = None
    """The password to log in with. For an API key, the key is the name and its secret is this."""
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """The SASL mechanism: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."""

    @model_validator(mode="after")
    def _name_has_password(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("give kafka.username and TOCSIN_KAFKA__PASSWORD together")
        return self


class TritonSettings(_Connection):
    """The `[triton]` table."""

    address: Annotated[str, AfterValidator(_address)] | None = None
    """The server's gRPC host:port. With it set, posts are analysed there, not in this process."""
    api_key: SecretStr | None = None
    """The key that clients send and tocsin triton --serve asks for: letters, digits, - and _."""

    @model_validator(mode="after")
    def _key_fits_a_header(self) -> Self:
        key = self.api_key.get_secret_value() if self.api_key else "none"
        if not (key.isascii() and key.replace("-", "").replace("_", "").isalnum()):
            raise ValueError("an API key may hold only letters, digits, - and _")
        return self


class MetricsSettings(Section):
    """The `[metrics]` table."""

    host: str = "127.0.0.1"
    """Where a cluster process serves /metrics and /health. Beyond loopback it needs a token."""
    port: int = Field(default=0, ge=0, lt=2**16)
    """The port for them. 0: any free one, which is logged."""
    token: SecretStr | None = None
    """The bearer token that /metrics asks for."""
