"""From a reading to analyses: calibrated scores, labels, spans and links."""

from collections import defaultdict
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tocsin.inference import layout
from tocsin.inference.engines import Floats
from tocsin.inference.manifest import Manifest
from tocsin.inference.reading import Reading
from tocsin.inference.spans import Range, inside_probabilities, runs, whole_words
from tocsin.inference.targets import links_in
from tocsin.records import Analysis, Extent, Link, Span
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

LOWEST_SCORE = 0.01
ENTITY_CUT = 0.5

_SCORED = (*THEMES, *STANCES, *layout.SCHEME_LABELS)
_STANCE_NAMES = tuple(STANCES)
_TECHNIQUE_CHAINS = dict(enumerate(TECHNIQUES, layout.SHARED_CHAINS))

_Marks = dict[int, list[Range]]
"""Ranges in a view, by chain."""


def decide(reading: Reading, manifest: Manifest, scheme: int) -> list[Analysis]:
    """Turn a reading into analyses, by the thresholds of one of a manifest's schemes."""
    decisions = [
        manifest.schemes[0 if name in THEMES else scheme].decision(name) for name in _SCORED
    ]
    slopes, intercepts, thresholds = np.array(
        [(one.slope, one.intercept, one.threshold) for one in decisions], np.float32
    ).T
    by_window = 1 / (1 + np.exp(-(reading.logits * slopes + intercepts).clip(-30, 30)))
    if "themes" in manifest.untrained:
        by_window[:, layout.THEME_COLUMNS] = 0
    passed = by_window >= thresholds
    found = passed[:, layout.SHARED_LABELS : -1] & passed[:, -1:]

    scores = reading.strongest(by_window)
    scores[:, layout.STANCE_COLUMNS] = _stances(reading) * ("stance" not in manifest.untrained)
    chosen = reading.strongest(np.hstack([passed[:, layout.THEME_COLUMNS], found]))
    vectors = reading.total(np.array([tokens.sum(0) for tokens in reading.vectors]))
    embeddings = (vectors * (127 / np.abs(vectors).max(1, keepdims=True))).round().astype(np.int8)
    if "embedding" in manifest.untrained:
        embeddings = embeddings[:, :0]

    marks_by_text: list[dict[int, _Marks]] = [{} for _ in reading.views]
    for window, marks in _marks(reading, manifest, scheme, found).items():
        marks_by_text[reading.windows[window].owner][window] = marks
    version = manifest.version_under(scheme)
    return [
        _analysis(reading, version, *parts)
        for parts in zip(
            scores.astype(np.float64).round(3).tolist(),
            chosen.tolist(),
            marks_by_text,
            map(bytes, embeddings),
            strict=True,
        )
    ]


def _stances(reading: Reading) -> Floats:
    """Return each text's stance probabilities, as the mean over its windows."""
    logits = reading.logits[:, layout.STANCE_COLUMNS]
    weights = np.exp(logits - logits.max(1, keepdims=True))
    totals = reading.total(weights / weights.sum(1, keepdims=True))
    means: Floats = totals / totals.sum(1, keepdims=True)
    return means


def _marks(
    reading: Reading, manifest: Manifest, scheme: int, found: NDArray[np.bool_]
) -> dict[int, _Marks]:
    """Decode, in each window, only the chains that its labels call for."""
    wanted = np.zeros(reading.emissions.shape[:2], bool)
    wanted[:, layout.TARGET_CHAIN] = found.any(1) & ("targets" not in manifest.untrained)
    wanted[:, layout.ENTITY_CHAIN] = "entities" not in manifest.untrained
    wanted[:, layout.SHARED_CHAINS :] = found & ("spans" not in manifest.untrained)
    windows, chains = np.nonzero(wanted)
    costs = np.array(manifest.switch_costs, np.float32)[layout.chains_under(scheme)]
    inside = inside_probabilities(reading.emissions[windows, chains], costs[chains])
    cuts = np.select(
        [chains == layout.TARGET_CHAIN, chains == layout.ENTITY_CHAIN],
        [manifest.target_cut, ENTITY_CUT],
        manifest.schemes[scheme].span_cut * inside.max(1),
    )
    marks: dict[int, _Marks] = defaultdict(lambda: defaultdict(list))
    for row, first, past in runs(inside >= cuts[:, None]):
        window = int(windows[row])
        offsets = reading.windows[window].offsets[first:past]
        if tokens := [token for token in offsets if token[0] < token[1]]:
            marks[window][int(chains[row])].append((tokens[0][0], tokens[-1][1]))
    return marks


def _analysis(
    reading: Reading,
    version: str,
    row: list[float],
    chosen: list[bool],
    marks_by_window: dict[int, _Marks],
    embedding: bytes,
) -> Analysis:
    scores = {
        name: score for name, score in zip(_SCORED, row, strict=True) if score >= LOWEST_SCORE
    }
    stances = row[layout.STANCE_COLUMNS]
    stored = _in_stored_text(reading, marks_by_window)
    spans = [
        Span(start, end, _TECHNIQUE_CHAINS[chain])
        for chain in stored.keys() & _TECHNIQUE_CHAINS
        for start, end in stored[chain]
    ]
    return Analysis(
        model=version,
        stance=_STANCE_NAMES[stances.index(max(stances))] if any(stances) else "neutral",
        themes=tuple(compress(THEMES, chosen)),
        techniques=tuple(compress(TECHNIQUES, chosen[len(THEMES) :])),
        scores=scores,
        spans=tuple(sorted(spans, key=lambda span: (span.start, span.end, span.technique))),
        targets=tuple(Extent(*found) for found in stored.get(layout.TARGET_CHAIN, ())),
        entities=tuple(Extent(*found) for found in stored.get(layout.ENTITY_CHAIN, ())),
        links=_links(reading, marks_by_window, scores) if spans else (),
        embedding=embedding,
    )


def _in_stored_text(reading: Reading, marks_by_window: dict[int, _Marks]) -> _Marks:
    """Join the marks of one text's windows, as whole words of the stored text."""
    if not marks_by_window:
        return {}
    view = reading.views[reading.windows[min(marks_by_window)].owner]
    joined: _Marks = defaultdict(list)
    for marks in marks_by_window.values():
        for chain, ranges in marks.items():
            joined[chain] += ranges
    return {
        chain: [view.to_stored(*words) for words in whole_words(view.text, ranges)]
        for chain, ranges in joined.items()
    }


def _links(
    reading: Reading, marks_by_window: dict[int, _Marks], scores: dict[str, float]
) -> tuple[Link, ...]:
    """Link objects to techniques in each of one text's windows, keeping each pair's strongest."""
    links: list[Link] = []
    for index, marks in marks_by_window.items():
        window = reading.windows[index]
        view = reading.views[window.owner]
        links += links_in(
            view,
            (window.offsets, reading.vectors[index]),
            targets=whole_words(view.text, marks.get(layout.TARGET_CHAIN, ())),
            entities=whole_words(view.text, marks.get(layout.ENTITY_CHAIN, ())),
            techniques={
                name: (scores[name], marks[chain])
                for chain, name in _TECHNIQUE_CHAINS.items()
                if chain in marks
            },
        )
    links.sort(key=lambda link: link.score)
    return tuple(reversed({(link.target, link.technique): link for link in links}.values()))
