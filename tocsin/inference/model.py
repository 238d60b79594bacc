"""One trained model for one language: texts in, analyses out."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from tocsin.inference import layout
from tocsin.inference.engines import Engine, Floats
from tocsin.inference.manifest import TOKENIZER_FILE, Decision, Manifest
from tocsin.inference.spans import Range, inside_probabilities, runs, whole_words
from tocsin.inference.view import View, view_of
from tocsin.inference.windows import Window, Windower, micro_batches, padded
from tocsin.records import EMBEDDING_SIZE, Analysis, Extent, Span
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

LOWEST_SCORE = 0.01
ENTITY_CUT = 0.5

_SCORED = (*THEMES, *STANCES, *layout.SCHEME_LABELS)
_TECHNIQUE_COLUMNS = slice(layout.SHARED_LABELS, -1)
_TECHNIQUE_NAMES = tuple(TECHNIQUES)
_STANCE_NAMES = tuple(STANCES)
_OUTSIDE = -50.0


class Reading(NamedTuple):
    """The network's outputs for some texts under one scheme, before any decision is taken."""

    views: list[View]
    windows: list[Window]
    logits: Floats
    """[window, label]: themes, stances, techniques, and whether there is any technique."""
    emissions: Floats
    """[window, chain, token]: targets, entities and techniques."""
    vectors: Floats
    """[window, EMBEDDING_SIZE]"""

    def strongest(self, values: Floats) -> Floats:
        """Reduce values by window to values by text: a post has what any of its windows has."""
        return np.maximum.reduceat(values, self._first_windows())

    def total(self, values: Floats) -> Floats:
        """Sum values by window into values by text."""
        return np.add.reduceat(values, self._first_windows())

    def _first_windows(self) -> list[int]:
        owners = [window.owner for window in self.windows]
        firsts: list[int] = np.searchsorted(owners, range(len(self.views))).tolist()
        return firsts


class Model:
    """A network with its tokeniser and thresholds, under one labelling scheme."""

    def __init__(self, folder: Path, manifest: Manifest, engine: Engine, scheme: int) -> None:
        self.manifest = manifest
        self._scheme = scheme
        self._engine = engine
        self._windower = Windower(Tokenizer.from_file(str(folder / TOKENIZER_FILE)))
        self._columns = np.r_[: layout.SHARED_LABELS, layout.scheme_columns(self._scheme)]
        self._chains = np.r_[: layout.SHARED_CHAINS, layout.scheme_chains(self._scheme)]

    def analyse(self, texts: Sequence[str]) -> list[Analysis]:
        """Analyse texts in this model's language."""
        return self.decide(self.read(texts), self.manifest) if texts else []

    def read(self, texts: Sequence[str]) -> Reading:
        """Run the network."""
        views = [view_of(text) for text in texts]
        windows = self._windower([view.text for view in views])
        logits = np.empty((len(windows), len(self._columns)), np.float32)
        longest = max(len(window.ids) for window in windows)
        emissions = np.full((len(windows), len(self._chains), longest), _OUTSIDE, np.float32)
        vectors = np.empty((len(windows), EMBEDDING_SIZE), np.float32)
        for group in micro_batches(windows, self._engine.batch_tokens):
            ids, mask = padded([windows[index] for index in group])
            labels, tags, tokens = self._engine.run(ids, mask)
            logits[group] = labels[:, self._columns]
            emissions[group, :, : ids.shape[1]] = tags.transpose(0, 2, 1)[:, self._chains]
            vectors[group] = (mask[:, None].astype(np.float32) @ tokens)[:, 0]
        return Reading(views, windows, logits, emissions, vectors)

    def decide(self, reading: Reading, manifest: Manifest) -> list[Analysis]:
        """Turn a reading into analyses, by a manifest's thresholds."""
        slopes, intercepts, thresholds = np.array(
            [(one.slope, one.intercept, one.threshold) for one in self._decisions(manifest)],
            np.float32,
        ).T
        window_scores = 1 / (1 + np.exp(-(reading.logits * slopes + intercepts).clip(-30, 30)))
        scores = reading.strongest(window_scores)
        stances = reading.total(_softmax(reading.logits[:, layout.STANCE_COLUMNS]))
        scores[:, layout.STANCE_COLUMNS] = stances / stances.sum(1, keepdims=True)

        passed = window_scores >= thresholds
        found = passed[:, _TECHNIQUE_COLUMNS] & passed[:, -1:]
        ranges = self._ranges(reading, manifest, found)
        chosen = reading.strongest(np.hstack([passed[:, layout.THEME_COLUMNS], found]))
        vectors = reading.total(reading.vectors)
        embeddings = (vectors * (127 / np.abs(vectors).max(1, keepdims=True))).round()

        if "themes" in manifest.untrained:
            scores[:, layout.THEME_COLUMNS], chosen[:, layout.THEME_COLUMNS] = 0, False
        if "stance" in manifest.untrained:
            scores[:, layout.STANCE_COLUMNS] = 0
        version = manifest.version_under(self._scheme)
        return [
            _analysis(version, *parts)
            for parts in zip(
                reading.views,
                scores.astype(np.float64).round(3).tolist(),
                chosen.tolist(),
                ranges,
                map(bytes, embeddings.astype(np.int8)),
                strict=True,
            )
        ]

    def _decisions(self, manifest: Manifest) -> list[Decision]:
        shared, own = manifest.schemes[0], manifest.schemes[self._scheme]
        return [(shared if name in THEMES else own).decision(name) for name in _SCORED]

    def _ranges(
        self, reading: Reading, manifest: Manifest, found: Floats
    ) -> list[dict[int, list[Range]]]:
        """Decode, for each text, the chains that its windows call for: {chain: ranges in view}."""
        wanted = np.zeros(reading.emissions.shape[:2], bool)
        wanted[:, layout.TARGET_CHAIN] = found.any(1) & ("targets" not in manifest.untrained)
        wanted[:, layout.ENTITY_CHAIN] = "entities" not in manifest.untrained
        wanted[:, layout.SHARED_CHAINS :] = found & ("spans" not in manifest.untrained)
        windows, chains = np.nonzero(wanted)
        costs = np.array(manifest.switch_costs, np.float32)[self._chains]
        inside = inside_probabilities(reading.emissions[windows, chains], costs[chains])
        cuts = np.select(
            [chains == layout.TARGET_CHAIN, chains == layout.ENTITY_CHAIN],
            [manifest.target_cut, ENTITY_CUT],
            manifest.schemes[self._scheme].span_cut * inside.max(1),
        )
        ranges: list[dict[int, list[Range]]] = [defaultdict(list) for _ in reading.views]
        for row, first, past in runs(inside >= cuts[:, None]):
            window = reading.windows[windows[row]]
            if tokens := [token for token in window.offsets[first:past] if token[0] < token[1]]:
                ranges[window.owner][int(chains[row])].append((tokens[0][0], tokens[-1][1]))
        return ranges


def _softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    shares: Floats = weights / weights.sum(1, keepdims=True)
    return shares


def _analysis(
    version: str,
    view: View,
    scores: list[float],
    chosen: list[bool],
    ranges: dict[int, list[Range]],
    embedding: bytes,
) -> Analysis:
    stored = {
        chain: [view.to_stored(*words) for words in whole_words(view.text, found)]
        for chain, found in ranges.items()
    }
    spans = [
        Span(start, end, _TECHNIQUE_NAMES[chain - layout.SHARED_CHAINS])
        for chain, found in stored.items()
        if chain >= layout.SHARED_CHAINS
        for start, end in found
    ]
    stances = scores[layout.STANCE_COLUMNS]
    return Analysis(
        model=version,
        stance=_STANCE_NAMES[stances.index(max(stances))] if any(stances) else "neutral",
        themes=tuple(compress(THEMES, chosen)),
        techniques=tuple(compress(TECHNIQUES, chosen[len(THEMES) :])),
        scores={name: p for name, p in zip(_SCORED, scores, strict=True) if p >= LOWEST_SCORE},
        spans=tuple(sorted(spans, key=lambda span: (span.start, span.end))),
        targets=tuple(Extent(*found) for found in stored.get(layout.TARGET_CHAIN, ())),
        entities=tuple(Extent(*found) for found in stored.get(layout.ENTITY_CHAIN, ())),
        embedding=embedding,
    )
