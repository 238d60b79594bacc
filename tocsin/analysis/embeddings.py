"""Arithmetic on embeddings, of which only the direction has meaning."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tocsin.records import EMBEDDING_SIZE
from tocsin.storage.entries import Entry

Vectors = NDArray[np.float32]


def embedding_of(entry: Entry) -> bytes:
    """Return a post's embedding; empty if it was not analysed, or its text is gone."""
    return entry.analysis.embedding if entry.analysis else b""


def directions(embeddings: Iterable[bytes]) -> Vectors:
    """Return embeddings as unit rows, so that the product of two is their similarity."""
    rows = (
        np.frombuffer(b"".join(embeddings), np.int8).reshape(-1, EMBEDDING_SIZE).astype(np.float32)
    )
    unit: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return unit


def packed(vector: Vectors) -> bytes:
    """Return a vector's direction as an embedding."""
    scale = 127 / max(float(np.abs(vector).max()), 1e-9)
    return bytes(np.rint(vector * scale).astype(np.int8))
