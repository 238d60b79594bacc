"""A recipe: everything that decides what a training run produces."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tocsin.errors import ConfigError
from tocsin.inference.manifest import Architecture
from tocsin.training.variant import Count, Share, Variant


class Corpus(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A file of labelled posts."""

    path: str
    texts: str | None = None
    """Where the texts are, if `path` holds only ids and labels."""
    scheme: str = "health"
    hold_out: Share = 0.1
    """The share kept from training, for early stopping and for fitting thresholds."""
    repeat: Count = 1


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What to train, on what, and how."""

    name: str
    corpora: tuple[Corpus, ...]
    language: str = ""
    """Left empty, it is the one that most of the posts are in."""
    architecture: Architecture = Architecture()
    vocabulary: Count | None = None
    """Prune the encoder's vocabulary to this many tokens."""
    start_from: str | None = None
    """The folder of an earlier run, with the same architecture and schemes, to go on from."""
    teacher: str | None = None
    """The folder of a larger model to distil. With one, a corpus needs no labels."""
    epochs: Count = 5
    patience: Count = 2
    """Stop after this many epochs without a better held-out score."""
    learning_rate: Annotated[float, Meta(gt=0)] = 1.5e-4
    batch_tokens: Count = 1200
    max_clean_flagged: Share = 0.1
    """The most held-out posts with no technique, in the first scheme, that may be given one."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    variant: Variant = Variant()

    def __post_init__(self) -> None:
        if self.architecture.adapter_rank and self.vocabulary:
            raise ValueError("an adapter's encoder stays on the hub, and cannot be pruned")
        changed = self.architecture.adapter_rank or self.vocabulary
        if self.variant.second_encoder and changed:
            raise ValueError("a pair of encoders cannot be pruned, or given an adapter")
        if self.variant.is_detector and (changed or self.start_from or len(self.schemes) > 1):
            raise ValueError("features and graphs take one scheme, and no network to build on")

    @property
    def schemes(self) -> list[str]:
        """The corpora's labelling schemes, in order of first mention."""
        return list(dict.fromkeys(corpus.scheme for corpus in self.corpora))


def read_table(path: Path) -> dict[str, Any]:
    """Read a recipe's TOML. Paths in it are relative to the working folder."""
    try:
        return msgspec.toml.decode(path.read_bytes(), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ConfigError(f"{path} is not TOML: {error}.") from error


def recipe_of(table: dict[str, Any]) -> Recipe:
    """Check a recipe's settings."""
    try:
        return msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:
        raise ConfigError(f"The training recipe is wrong: {error}.") from error
