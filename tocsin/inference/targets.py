"""The objects that a post's techniques are aimed at.

This follows Krak and co-authors (2024): start from named entities, widen each to its other
mentions by embedding similarity, and keep the techniques that score in the sentences round them.
Here the model's target spans are objects too, and one forward pass supplies every part.
"""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tocsin.inference.engines import Floats
from tocsin.inference.spans import Range, whole_words
from tocsin.inference.target_names import target_name
from tocsin.inference.view import View
from tocsin.records import Extent, Link

SAME_OBJECT = 0.85
"""The cosine at which a word is taken for another mention of an object."""

NAMED_ONLY = 0.5
"""The weight of an entity that the model did not also mark as a target."""

NEXT_SENTENCE = 0.5
"""The weight of a technique that lies in a sentence beside the object's, rather than in it."""

LOWEST_LINK = 0.2
LONGEST_NAME = 60

_SENTENCE_END = re.compile(r"[.!?؟…]+(?=\s)|\s{2,}")


@dataclass
class _Object:
    weight: float
    mentions: list[Range] = field(default_factory=list)


def links_in(
    view: View,
    tokens: tuple[Sequence[Range], Floats],
    *,
    targets: Sequence[Range],
    entities: Sequence[Range],
    techniques: Mapping[str, tuple[float, Sequence[Range]]],
) -> tuple[Link, ...]:
    """Link one window's objects to its techniques, each given with its score and its spans.

    `tokens` holds the window's token offsets and vectors. All ranges are in the view.
    """
    objects: dict[str, _Object] = {}
    for weight, ranges in ((1.0, targets), (NAMED_ONLY, entities)):
        for start, end in ranges:
            name = target_name(view.text[start:end])
            if 0 < len(name) <= LONGEST_NAME:
                objects.setdefault(name, _Object(weight)).mentions.append((start, end))
    if not objects:
        return ()
    _widen(list(objects.values()), *tokens)

    first, last = tokens[0][1][0], max(tokens[0])[1]
    breaks = [match.end() for match in _SENTENCE_END.finditer(view.text, first, last)]
    places = {name: _sentences(breaks, spans) for name, (_, spans) in techniques.items()}
    links = []
    for target, found in objects.items():
        mentions = whole_words(view.text, found.mentions)
        near = _sentences(breaks, mentions)
        beside = {number + side for number in near for side in (-1, 1)}
        extents = tuple(Extent(*view.to_stored(*mention)) for mention in mentions)
        for technique, (score, _) in techniques.items():
            closeness = (
                1 if near & places[technique] else NEXT_SENTENCE * bool(beside & places[technique])
            )
            if (strength := score * found.weight * closeness) >= LOWEST_LINK:
                links.append(Link(target, technique, round(strength, 3), extents))
    return tuple(links)


def _widen(objects: Sequence[_Object], offsets: Sequence[Range], vectors: Floats) -> None:
    """Give each token that belongs to no object to the object that it closely resembles, if any."""
    starts, ends = np.array(offsets).T
    inside = np.zeros((len(objects), len(offsets)), np.float32)
    for row, found in zip(inside, objects, strict=True):
        for start, end in found.mentions:
            row[(starts < end) & (ends > start)] = 1
    likeness = _unit(inside @ vectors) @ _unit(vectors).T
    free = (inside.max(0) == 0) & (starts < ends)
    for token in np.flatnonzero(free & (likeness.max(0) >= SAME_OBJECT)).tolist():
        objects[int(likeness[:, token].argmax())].mentions.append(offsets[token])


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / (np.sqrt((vectors * vectors).sum(1, keepdims=True)) + 1e-9)
    return unit


def _sentences(breaks: Sequence[int], ranges: Sequence[Range]) -> set[int]:
    return {
        number
        for start, end in ranges
        for number in range(bisect_right(breaks, start), bisect_right(breaks, end - 1) + 1)
    }
