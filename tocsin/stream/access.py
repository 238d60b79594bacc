"""Getting in to Kafka: TLS and logins, and telling a refusal from an outage."""

import asyncio
import logging
import ssl
from concurrent.futures import ThreadPoolExecutor

from tocsin.config.cluster import KafkaSettings
from tocsin.errors import ConfigError, TocsinError, UnavailableError, needs_extra

with needs_extra("cluster"):
    import aiokafka.conn
    import aiokafka.errors
    from kafka import errors

KNOCK_SECONDS = 10

_REFUSALS = (
    aiokafka.errors.IllegalSaslStateError,  # A login, where none is wanted.
    aiokafka.errors.SaslAuthenticationFailed,
    aiokafka.errors.UnsupportedSaslMechanismError,
    errors.AuthorizationError,
    errors.InvalidConfigurationError,
    errors.InvalidReplicationFactorError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    ssl.SSLCertVerificationError,
)

for _library in ("aiokafka", "faust", "mode"):  # What matters is raised, as a sentence.
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Access:
    """The way in to the brokers that the settings name."""

    def __init__(self, settings: KafkaSettings) -> None:
        if not settings.brokers:
            raise ConfigError("This needs Kafka: set kafka.brokers or TOCSIN_KAFKA__BROKERS.")
        self.brokers = settings.brokers.split(",")
        self.tls = _tls(settings) if settings.encrypted else None
        protocol = "SSL" if self.tls else "PLAINTEXT"
        self.options: dict[str, object] = {
            "client_id": "tocsin",
            "security_protocol": f"SASL_{protocol}" if settings.password else protocol,
            "ssl_context": self.tls,
        }
        """Under the names that both kafka-python and aiokafka take."""
        if settings.password:
            self.options["sasl_mechanism"] = settings.mechanism
            self.options["sasl_plain_username"] = settings.username
            self.options["sasl_plain_password"] = settings.password.get_secret_value()

    def explained(self, error: Exception) -> TocsinError:
        """Return what to raise for an error of kafka-python's.

        That library times out alike on a wrong password and a dead broker, and drops a refusal
        that arrives together with the hang-up behind it. So the brokers are asked again.
        """
        name, causes = f"Kafka at {','.join(self.brokers)}", [error]
        if not isinstance(error, errors.BrokerResponseError):
            with ThreadPoolExecutor(len(self.brokers)) as threads:  # This one may have a loop.
                causes[:0] = filter(None, threads.map(asyncio.run, map(self._knock, self.brokers)))
        if refusal := next((one for one in causes if isinstance(one, _REFUSALS)), None):
            return ConfigError(f"{name} refused ({refusal}): check the [kafka] settings.")
        # A broker that wants TLS, a certificate or a login just hangs up, as a proxy to none does.
        return UnavailableError(
            f"{name} is not available ({str(causes[0]) or 'no answer'}): check that it is running, "
            "and that [kafka] has the TLS and login that it wants."
        )

    async def _knock(self, broker: str) -> Exception | None:
        """Connect and log in, and return what went wrong."""
        host, _, port = broker.rpartition(":")
        try:
            async with asyncio.timeout(KNOCK_SECONDS):
                opened = await aiokafka.conn.create_conn(host.strip("[]"), port, **self.options)
        except (OSError, ValueError, aiokafka.errors.KafkaError) as error:
            return error
        opened.close()
        return None


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file)
    except ssl.SSLError as error:
        raise ConfigError(f"A certificate or key in [kafka] is not PEM: {error}.") from error
    return context
