"""The Python backend. Triton runs this file, as `model.py`, on its own interpreter."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import triton_python_backend_utils as triton

from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.loading import SHIPPED
from tocsin.inference.triton.protocol import ANALYSIS, CARD, LANG, TEXT, Card, column, try_out


class TritonPythonModel:
    """The class that Triton looks for."""

    def initialize(self, arguments: dict[str, str]) -> None:
        """Load every language's model and run it once, so that *ready* means ready."""
        parameters = msgspec.json.decode(arguments["model_config"])["parameters"]
        card = msgspec.json.decode(parameters[CARD]["string_value"], type=Card)
        model = card.model if card.model in SHIPPED else str(Path(__file__).with_name(card.model))
        if card.device == "cuda":
            os.environ["CUDA_VISIBLE_DEVICES"] = arguments["model_instance_device_id"]
        self._analyser = LocalAnalyser(model, device=card.device)
        if self._analyser.versions() != card.versions:
            raise RuntimeError("The models have changed: run tocsin triton again.")
        try_out(self._analyser)

    def execute(self, requests: Sequence[Any]) -> list[Any]:
        """Analyse as one batch the requests that Triton has gathered."""
        try:
            return self._answers(requests)
        except Exception as error:  # noqa: BLE001 - the client is told, and nobody else suffers.
            if len(requests) > 1:
                return [answer for request in requests for answer in self.execute([request])]
            try_out(self._analyser)  # If this fails too, the texts are not to blame.
            refusal = triton.TritonError(repr(error), triton.TritonError.INVALID_ARG)
            return [triton.InferenceResponse(error=refusal)]

    def _answers(self, requests: Sequence[Any]) -> list[Any]:
        texts = [_strings(request, TEXT) for request in requests]
        langs = [lang for request in requests for lang in _strings(request, LANG)]
        analyses = self._analyser.analyse([text for some in texts for text in some], langs)
        encoded = map(msgspec.json.encode, analyses)
        return [
            triton.InferenceResponse([triton.Tensor(ANALYSIS, column(islice(encoded, len(some))))])
            for some in texts
        ]


def _strings(request: Any, name: str) -> list[str]:
    return [row[0].decode() for row in triton.get_input_tensor_by_name(request, name).as_numpy()]
