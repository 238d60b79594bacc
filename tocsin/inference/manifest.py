"""`model.json`: what a model folder holds, and the numbers that turn its outputs into labels."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from tocsin.errors import ModelError
from tocsin.taxonomy import TECHNIQUES

FORMAT = 1
EMBEDDING_SPACE = "sentence-1"

MANIFEST_FILE = "model.json"
TOKENIZER_FILE = "tokenizer.json"
GRAPH_FILE = "model.onnx"
ADAPTER_FILE = "adapter.safetensors"
DETECTOR_FILE = "detector.json"
"""Stands in for the manifest in a model that is made only for comparison."""


class Architecture(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The shape of a network."""

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face model name, or a folder."""
    layers: Annotated[int, Meta(ge=1)] | None = None
    """Keep only this many of the encoder's layers."""
    adapter_rank: Annotated[int, Meta(ge=1)] | None = None
    """Train a low-rank adapter and leave the encoder's own weights on the hub."""
    lstm_size: Annotated[int, Meta(ge=0)] = 64
    """With 0 there is no LSTM, and the heads read the encoder directly."""


class Decision(Struct, frozen=True, kw_only=True):
    """How one output becomes a score and a yes or no, and how that did on held-out posts."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5
    precision: float = 0.0
    recall: float = 0.0
    positives: int = 0

    @property
    def reliable(self) -> bool:
        """Whether the label is right often enough, on enough evidence, to raise an alert."""
        return self.precision >= 0.4 and self.positives >= 10


class Scheme(Struct, frozen=True, kw_only=True):
    """One corpus's way of labelling."""

    name: str
    decisions: dict[str, Decision] = {}
    span_cut: float = 0.5
    """A token is in a span if its probability is at least this share of its chain's highest."""

    def decision(self, label: str) -> Decision:
        """Return the fitted decision for a label, or the neutral one before any fitting."""
        return self.decisions.get(label, Decision())

    @property
    def unreliable(self) -> frozenset[str]:
        """The techniques that did too badly on held-out posts to raise a default alert."""
        return frozenset(name for name in TECHNIQUES if not self.decision(name).reliable)


class Manifest(Struct, frozen=True, kw_only=True):
    """Everything about a model but its weights."""

    format: int
    name: str
    version: str
    language: str
    embedding_space: str
    architecture: Architecture
    schemes: tuple[Scheme, ...]
    """The first is the default, and holds the decisions for themes too."""
    switch_costs: tuple[float, ...]
    """For each tag chain, the CRF's penalty on entering or leaving a span."""
    target_cut: float = 0.5
    untrained: tuple[str, ...] = ()
    """Outputs that the training data had no labels for, which the model leaves empty."""

    @property
    def scheme_names(self) -> list[str]:
        """The labelling schemes that the model knows, in the order of its outputs."""
        return [scheme.name for scheme in self.schemes]

    def version_under(self, scheme: int) -> str:
        """Return the `name@version` that analyses carry."""
        suffix = f"/{self.schemes[scheme].name}" if scheme else ""
        return f"{self.name}{suffix}@{self.version}"

    def save(self, folder: Path) -> None:
        """Write the manifest into a model folder."""
        (folder / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def read_manifest(folder: Path) -> Manifest:
    """Read a model folder's manifest, refusing one that this release cannot run."""
    if (folder / DETECTOR_FILE).exists():
        raise ModelError(f"{folder} is a model for comparison, which only tocsin evaluate runs.")
    try:
        manifest = msgspec.json.decode((folder / MANIFEST_FILE).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise ModelError(f"{folder} is not a model made by tocsin train: {error}.") from error
    if (manifest.format, manifest.embedding_space) != (FORMAT, EMBEDDING_SPACE):
        raise ModelError(f"The model in {folder} was made by a newer Tocsin: upgrade to use it.")
    return manifest
