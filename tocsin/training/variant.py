"""The `[variant]` table of a recipe: the papers' ideas that the shipped models do without."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Edit = Literal["synonym", "insert", "swap", "delete"]
Channel = Literal["sequence", "semantic", "syntactic"]


class Features(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A classifier over TF-IDF, n-gram counts and length."""

    classifier: Literal["perceptron", "logistic", "svm", "bayes"] = "perceptron"
    keep: Annotated[int, Meta(ge=0)] = 40
    """How many features to choose by Gini importance. 0 keeps them all."""


class Graphs(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """H-GIN: graph convolution over a post's words, whose vectors come from the encoder."""

    channels: Annotated[tuple[Channel, ...], Meta(min_length=1)] = (
        "sequence",
        "semantic",
        "syntactic",
    )
    rdep: bool = True
    """Coarsen and refine each graph, with residual links."""
    admf: bool = True
    """Let each channel attend to the others before they are fused."""
    parser: str = "en_core_web_sm"
    """A spaCy pipeline's name, or its folder."""


class Search(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A Hyperband search around the recipe's settings, judged on the held-out posts."""

    trials: Count = 30
    posts: Count | None = None
    """Train each trial on a sample of this many posts of each corpus."""


class Variant(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a run departs from the usual one."""

    features: Features | None = None
    """Train this in place of the network."""
    graphs: Graphs | None = None
    """Train this in place of the network."""
    crf: bool = True
    """Without it, each token is tagged on its own."""
    second_encoder: str | None = None
    """Read with this one too, cut to the same layers. It must have the first's vocabulary."""
    embedding: bool = True
    """Teach the embedding, without which a model's posts join no narrative."""
    dropout: Share = 0.1
    weight_decay: Share = 0.01
    augment: tuple[Edit, ...] = ()
    """For each edit, add an edited copy of every training post that has a technique."""
    wordnet: str = "/usr/share/wordnet"
    """The folder of WordNet's database, for synonyms."""
    undersample: bool = False
    """Train on no more posts without a technique than with one."""
    search: Search | None = None

    def __post_init__(self) -> None:
        if self.features and (self.graphs or self.search):
            raise ValueError("features go with neither graphs nor search")

    @property
    def is_detector(self) -> bool:
        """Whether the network gives way to a method that only names a post's techniques."""
        return bool(self.features or self.graphs)
