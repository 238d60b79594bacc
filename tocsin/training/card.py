"""What any method's training run says of its result, and how its files are named and written."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from tocsin.inference.manifest import Scheme

WORK_FOLDER = "training"
"""Holds what only training needs. A model runs without it."""


class Card(Struct, frozen=True):
    """A trained model, and how its first scheme did on the held-out posts."""

    model: str
    """Its `name@version`."""
    language: str
    scheme: Scheme


def digest(content: bytes) -> str:
    """Return a short name for some content."""
    return hashlib.sha256(content).hexdigest()[:10]


def save_json(path: Path, value: object) -> None:
    """Write a file that appears whole or not at all."""
    part = path.with_suffix(".part")
    part.write_bytes(msgspec.json.encode(value))
    part.replace(path)
