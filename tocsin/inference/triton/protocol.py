"""What Triton's client and its backend agree on."""

from collections.abc import Iterable

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.records import Analyser

MODEL = "tocsin"
MAX_BATCH = 1024

TEXT, LANG, ANALYSIS = "TEXT", "LANG", "ANALYSIS"
"""The tensors, each a column of UTF-8 strings. An analysis is JSON, or `null` if there is none."""

CARD = "card"
"""The parameter of the model's configuration that holds its `Card`, as JSON."""

KEY_NAME = "api-key"


class Card(msgspec.Struct, frozen=True):
    """What a model repository serves."""

    model: str
    """A shipped model's name, or a folder beside the backend."""
    device: str
    versions: dict[str, str]
    unreliable: dict[str, frozenset[str]]


def column(values: Iterable[bytes]) -> NDArray[np.object_]:
    """Return strings in the shape of a tensor, a row each."""
    return np.array(list(values), dtype=object).reshape(-1, 1)


def try_out(analyser: Analyser) -> dict[str, str]:
    """Run each language's model once, which also loads it, and return their versions."""
    versions = analyser.versions()
    analyser.analyse(["The clinic opens at nine."] * len(versions), list(versions))
    return versions
