"""H-GIN as a whole: training it, running it, and keeping it in a file."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tocsin.inference.layout import SCHEME_LABELS
from tocsin.inference.manifest import Architecture
from tocsin.inference.network import load_encoder
from tocsin.training.corpora import Example
from tocsin.training.papers.graph_network import GraphNetwork
from tocsin.training.papers.word_graphs import Graph, Lexicon, Parse, lexicon_of, parsed
from tocsin.training.recipe import Recipe
from tocsin.training.variant import Graphs

TOKENS_A_POST = 40
"""Turns a recipe's `batch_tokens` into posts."""
READ_AT_ONCE = 64


@dataclass(frozen=True)
class GraphModel:
    """A network, with what it needs to draw a post's graphs."""

    settings: Graphs
    lexicon: Lexicon
    network: GraphNetwork

    def graphs(self, parses: Sequence[Parse]) -> list[Graph]:
        """Return each post's graphs."""
        vectors = self.network.vectors.cpu().numpy()
        return [self.lexicon.graph(parse, self.settings.channels, vectors) for parse in parses]

    def run(self, graphs: Sequence[Graph]) -> Tensor:
        """Return one batch's logits."""
        sizes = np.array([len(graph.nodes) for graph in graphs])
        mask = np.arange(sizes.max()) < sizes[:, None]
        nodes = np.zeros(mask.shape, np.int64)
        nodes[mask] = np.concatenate([graph.nodes for graph in graphs])
        edges = np.zeros((len(graphs), len(self.settings.channels), *[sizes.max()] * 2), np.float32)
        for padded, size, graph in zip(edges, sizes, graphs, strict=True):
            padded[:, :size, :size] = graph.edges
        device = self.network.vectors.device
        logits: Tensor = self.network(
            *(torch.from_numpy(a).to(device) for a in (nodes, edges, mask))
        )
        return logits

    def logits(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Return [post, label]."""
        graphs = self.graphs(parsed(texts, self.settings))
        with torch.inference_mode():
            starts = range(0, len(graphs), READ_AT_ONCE)
            batches = [self.run(graphs[start : start + READ_AT_ONCE]) for start in starts]
        return torch.cat(batches).double().numpy()

    def save(self, path: Path) -> None:
        """Write the model to one file."""
        described = msgspec.json.encode((self.settings, self.lexicon)).decode()
        torch.save((described, self.network.state_dict()), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        described, weights = torch.load(path, weights_only=True)
        settings, lexicon = msgspec.json.decode(described, type=tuple[Graphs, Lexicon])
        network = GraphNetwork(weights["vectors"], settings)
        network.load_state_dict(weights)
        return cls(settings, lexicon, network.eval())


class _Lesson(NamedTuple):
    graph: Graph
    labels: list[float]


class GraphCourse:
    """An untrained H-GIN, and its posts as lessons."""

    def __init__(
        self,
        recipe: Recipe,
        settings: Graphs,
        training: Sequence[Example],
        held_out: Sequence[Example],
    ) -> None:
        torch.manual_seed(recipe.seed)
        examples = [*training, *held_out]
        parses = parsed((example.text for example in examples), settings)
        lexicon = lexicon_of(parses[: len(training)])
        vectors = _word_vectors(lexicon.spellings, recipe.architecture)
        self.network = GraphNetwork(vectors, settings, recipe.variant.dropout)
        self.model = GraphModel(settings, lexicon, self.network)
        lessons = [
            _Lesson(graph, [example.score(name) for name in SCHEME_LABELS])
            for graph, example in zip(self.model.graphs(parses), examples, strict=True)
        ]
        self.lessons, self.held_out = lessons[: len(training)], lessons[len(training) :]
        self._batch = max(recipe.batch_tokens // TOKENS_A_POST, 1)

    def deal(self, lessons: Sequence[_Lesson], *, seed: int) -> list[list[_Lesson]]:
        """Deal the lessons into groups of like size, differently for each seed."""
        dealer = random.Random(seed)
        deck = sorted(dealer.sample(lessons, len(lessons)), key=lambda one: len(one.graph.nodes))
        groups = [deck[start : start + self._batch] for start in range(0, len(deck), self._batch)]
        return dealer.sample(groups, len(groups))

    def loss(self, group: Sequence[_Lesson]) -> Tensor:
        """Return the cross-entropy of a post's labels."""
        wanted, logits = self.answers(group)
        return functional.binary_cross_entropy_with_logits(logits, wanted) * len(SCHEME_LABELS)

    def answers(self, group: Sequence[_Lesson]) -> tuple[Tensor, Tensor]:
        """Return the technique labels, and the network's logits for them."""
        logits = self.model.run([lesson.graph for lesson in group])
        return logits.new_tensor([lesson.labels for lesson in group]), logits


@torch.no_grad()
def _word_vectors(words: list[str], architecture: Architecture) -> Tensor:
    """Have the encoder read each word alone. The vectors are centred, and of unit length."""
    encoder = load_encoder(architecture)
    tokenizer = transformers.AutoTokenizer.from_pretrained(architecture.encoder)
    means = []
    for start in range(0, len(words), READ_AT_ONCE):
        batch = words[start : start + READ_AT_ONCE]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=16, return_tensors="pt")
        mask = inputs["attention_mask"][..., None]
        means.append((encoder(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))
    vectors = torch.cat(means)
    return functional.normalize(vectors - vectors.mean(0))
