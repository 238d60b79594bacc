"""H-GIN's three graphs over a post's words: by sequence, by meaning and by syntax."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import spacy
from msgspec import Struct
from numpy.typing import NDArray

from tocsin.errors import ModelError
from tocsin.training.papers.stems import plain_text, stem_of
from tocsin.training.variant import Channel, Graphs

MOST_WORDS = 50
MOST_CHARACTERS = 2000
WINDOW = 5
FEWEST_USES = 2
LEAST_SIMILARITY = 0.3


class Parse(NamedTuple):
    """What is left of a post after cleaning."""

    words: list[str]
    stems: list[str]
    dependencies: set[str]
    """Pairs of stems."""


class Graph(NamedTuple):
    """A post's distinct words, and their links."""

    nodes: NDArray[np.int64]
    """Rows of the lexicon. The first row stands for a post with no known word."""
    edges: NDArray[np.float32]
    """[channel, node, node], from 0 to 1."""


class Lexicon(Struct, frozen=True):
    """What the training posts say of words and pairs of words."""

    rows: dict[str, int]
    spellings: list[str]
    """Each row's commonest word."""
    pmi: dict[str, float]
    """Normalised pointwise mutual information, where it is positive."""
    dependence: dict[str, float]
    """How often the parser linked a pair, on a log scale from the least to the most."""

    def graph(
        self, parse: Parse, channels: Sequence[Channel], vectors: NDArray[np.float32]
    ) -> Graph:
        """Return a post's graph, given each row's unit vector."""
        stems = [stem for stem in dict.fromkeys(parse.stems) if stem in self.rows] or [""]
        nodes = np.array([self.rows[stem] for stem in stems])
        pairs = [[_pair(one, other) for other in stems] for one in stems]
        links = {pair: self.dependence.get(pair, 0) / 2 + 0.5 for pair in parse.dependencies}
        similarity = vectors[nodes] @ vectors[nodes].T
        weights = {
            "sequence": [[self.pmi.get(pair, 0) for pair in row] for row in pairs],
            "semantic": similarity * (similarity >= LEAST_SIMILARITY),
            "syntactic": [[links.get(pair, 0) for pair in row] for row in pairs],
        }
        edges = np.array([weights[channel] for channel in channels], np.float32)
        return Graph(nodes, edges * ~np.eye(len(nodes), dtype=bool))


def parsed(texts: Iterable[str], settings: Graphs) -> list[Parse]:
    """Clean texts and, if the syntactic channel is on, find their dependencies."""
    pipeline = _pipeline(settings.parser if "syntactic" in settings.channels else None)
    plain = (" ".join(plain_text(text)[:MOST_CHARACTERS].split()) for text in texts)
    stem = cache(stem_of)
    return [_parse(document, stem) for document in pipeline.pipe(plain, batch_size=64)]


def lexicon_of(parses: Sequence[Parse]) -> Lexicon:
    """Count the words of the training posts, their neighbours and their dependencies."""
    uses = Counter(stem for parse in parses for stem in parse.stems)
    spellings = {"": ""}
    forms = Counter(form for one in parses for form in zip(one.stems, one.words, strict=True))
    for (stem, word), _ in forms.most_common():
        if uses[stem] >= FEWEST_USES:
            spellings.setdefault(stem, word)
    links = Counter(pair for parse in parses for pair in sorted(parse.dependencies))
    most = max(links.values(), default=1)
    return Lexicon(
        rows={stem: row for row, stem in enumerate(spellings)},
        spellings=list(spellings.values()),
        pmi=_pmi(parses),
        dependence={pair: math.log(count, most) for pair, count in links.items() if count > 1},
    )


def _pmi(parses: Sequence[Parse]) -> dict[str, float]:
    alone, together, posts = Counter[str](), Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    total = 1
    for parse in parses:
        starts = range(max(len(parse.stems) - WINDOW, 0) + 1)
        windows = [sorted(set(parse.stems[start : start + WINDOW])) for start in starts]
        pairs = [pair for window in windows for pair in combinations(window, 2)]
        total += len(windows)
        alone.update(stem for window in windows for stem in window)
        together.update(pairs)
        posts.update(set(pairs))
    scores = {
        _pair(one, other): math.log(count * total / (alone[one] * alone[other]), total / count)
        for (one, other), count in together.items()
        if posts[one, other] >= FEWEST_USES
    }
    return {pair: score for pair, score in scores.items() if score > 0}


def _parse(document: Any, stem: Callable[[str], str]) -> Parse:
    tokens = [token for token in document if stem(token.text)][:MOST_WORDS]
    dependencies = set()
    for token in tokens:
        # A word hangs from the nearest one that cleaning keeps: "lied to voters" links the two.
        if head := next(filter(None, (stem(one.text) for one in token.ancestors)), None):
            dependencies.add(_pair(stem(token.text), head))
    words = [token.lower_ for token in tokens]
    return Parse(words, [stem(word) for word in words], dependencies)


def _pair(one: str, other: str) -> str:
    return f"{one} {other}" if one < other else f"{other} {one}"


@cache
def _pipeline(parser: str | None) -> Any:
    if parser is None:
        return spacy.blank("en")
    try:
        return spacy.load(parser, exclude=["tagger", "attribute_ruler", "lemmatizer", "ner"])
    except OSError as error:
        raise ModelError(
            f"The syntactic graph needs spaCy's {parser}: run python -m spacy download {parser}."
        ) from error
