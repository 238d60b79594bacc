"""The `Analyser` that calls Triton over gRPC."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from tocsin.config.cluster import TritonSettings
from tocsin.errors import ConfigError, InputError, UnavailableError, needs_extra
from tocsin.inference.triton import protocol
from tocsin.inference.triton.protocol import Card
from tocsin.records import Analysis

with needs_extra("cluster"):
    from tritonclient import grpc

CARD_SECONDS = 10
ANALYSE_SECONDS = 300
REQUEST_CHARACTERS = 200_000

_CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 2000),  # Or a restarted server waits two minutes for work.
    ("grpc.enable_http_proxy", 0),
]
_REFUSALS = ("restricted", "CERTIFICATE_VERIFY_FAILED", "Hostname Verification", "UNAUTHENTICATED")

_decoder = msgspec.json.Decoder(Analysis | None)


class TritonAnalyser:
    """Raises `UnavailableError` while Triton is down, and `InputError` if a text defeats it."""

    def __init__(self, settings: TritonSettings) -> None:
        self._name = f"Triton at {settings.address}"
        self._client = grpc.InferenceServerClient(
            settings.address,
            ssl=settings.encrypted,
            root_certificates=settings.ca_file,
            private_key=settings.key_file,
            certificate_chain=settings.cert_file,
            channel_args=_CHANNEL,
        )
        key = settings.api_key
        header = f"triton-grpc-protocol-{protocol.KEY_NAME}"
        self._headers = {header: key.get_secret_value()} if key else None

    def analyse(self, texts: Sequence[str], langs: Sequence[str | None]) -> list[Analysis | None]:
        """Analyse each text; None for one in a language that no model covers."""
        return [one for part in _parts(texts) for one in self._request(texts[part], langs[part])]

    def versions(self) -> dict[str, str]:
        """Return the `name@version` of the model used for each language covered."""
        return self._card().versions

    def unreliable(self) -> dict[str, frozenset[str]]:
        """Return, for each language, the techniques too imprecise to raise a default alert."""
        return self._card().unreliable

    def _card(self) -> Card:
        """Ask each time, since the server may have been started again on another model."""
        with self._translated():
            answer = self._client.get_model_config(
                protocol.MODEL, headers=self._headers, client_timeout=CARD_SECONDS
            )
        return msgspec.json.decode(answer.config.parameters[protocol.CARD].string_value, type=Card)

    def _request(self, texts: Sequence[str], langs: Sequence[str | None]) -> list[Analysis | None]:
        inputs = []
        for name, strings in ((protocol.TEXT, texts), (protocol.LANG, langs)):
            values = protocol.column((one or "").encode(errors="replace") for one in strings)
            inputs.append(grpc.InferInput(name, values.shape, "BYTES").set_data_from_numpy(values))
        with self._translated():
            result = self._client.infer(
                protocol.MODEL, inputs, headers=self._headers, client_timeout=ANALYSE_SECONDS
            )
        return [_decoder.decode(row[0]) for row in result.as_numpy(protocol.ANALYSIS)]

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.InferenceServerException as error:
            cause = error.message()
            if any(sign in str(error) for sign in _REFUSALS):
                raise ConfigError(
                    f"{self._name} refused ({cause}): check the [triton] key and certificates."
                ) from error
            if error.status() == "StatusCode.INVALID_ARGUMENT":
                raise InputError(f"{self._name} could not analyse a text ({cause}).") from error
            raise UnavailableError(  # A server that wants TLS or a certificate just hangs up.
                f"{self._name} is not available ({cause}): check that it is running, "
                "and that [triton] has the TLS that it wants."
            ) from error


def _parts(texts: Sequence[str]) -> Iterator[slice]:
    """Cut a batch into requests that the server will take, and answer in good time."""
    start = characters = 0
    for end, text in enumerate(texts, 1):
        characters += len(text)
        if end in (len(texts), start + protocol.MAX_BATCH) or characters >= REQUEST_CHARACTERS:
            yield slice(start, end)
            start, characters = end, 0
