"""Turning labelled posts into the tensors that the loss compares with. NaN marks 'not labelled'."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tocsin.inference import layout
from tocsin.inference.view import View, view_of
from tocsin.inference.windows import Window, Windower, micro_batches, padded
from tocsin.records import EMBEDDING_SIZE, Extent, Span
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES
from tocsin.training import sentence_space
from tocsin.training.corpora import Example


class Lesson(NamedTuple):
    """One window with all that is known about it."""

    window: Window
    labels: NDArray[np.float32]
    tags: NDArray[np.float16]
    """[token, chain]"""
    embedding: NDArray[np.float32]


class Batch(NamedTuple):
    """Lessons of like length, stacked."""

    ids: Tensor
    mask: Tensor
    labels: Tensor
    tags: Tensor
    embeddings: Tensor


def lessons_of(
    examples: Sequence[Example], windower: Windower, scheme: int, schemes: int, *, embedded: bool
) -> list[Lesson]:
    """Align the examples' labels, given under one scheme, with their tokens."""
    if not examples:
        return []
    views = [view_of(example.text) for example in examples]
    texts = [view.text for view in views]
    blank = np.zeros((len(texts), EMBEDDING_SIZE), np.float32)  # Nothing is drawn towards zero.
    embeddings = sentence_space.embed(texts) if embedded else blank
    windows = windower(texts)
    parts = np.bincount([window.owner for window in windows])
    lessons = []
    for window in windows:
        example = examples[window.owner]
        tags = _tags(example, views[window.owner], window, scheme, schemes)
        labels = _labels(example, scheme, schemes)
        if parts[window.owner] > 1 and example.spans is not None:
            present = tags[:, layout.scheme_chains(scheme)].any(0)
            labels[layout.scheme_columns(scheme)] *= np.append(present, present.any())
        lessons.append(Lesson(window, labels, tags, embeddings[window.owner]))
    return lessons


def shuffled_groups(lessons: Sequence[Lesson], max_tokens: int, seed: int) -> list[list[Lesson]]:
    """Deal the lessons into groups of like length, differently for each seed."""
    dealer = random.Random(seed)
    deck = dealer.sample(lessons, len(lessons))
    indices = list(micro_batches([lesson.window for lesson in deck], max_tokens))
    dealer.shuffle(indices)
    return [[deck[index] for index in group] for group in indices]


def stacked(lessons: Sequence[Lesson], device: torch.device) -> Batch:
    """Stack a group of lessons on a device."""
    ids, mask = padded([lesson.window for lesson in lessons])
    tags = np.zeros((*ids.shape, lessons[0].tags.shape[1]), np.float32)
    tags[mask == 1] = np.concatenate([lesson.tags for lesson in lessons])
    labels = np.stack([lesson.labels for lesson in lessons])
    embeddings = np.stack([lesson.embedding for lesson in lessons])
    arrays = (ids, mask, labels, tags, embeddings)
    return Batch(*(torch.from_numpy(array).to(device) for array in arrays))


def _labels(example: Example, scheme: int, schemes: int) -> NDArray[np.float32]:
    labels = np.full(layout.scheme_columns(schemes - 1).stop, np.nan, np.float32)
    for given, names, columns in (
        (example.themes, THEMES, layout.THEME_COLUMNS),
        (example.stance, STANCES, layout.STANCE_COLUMNS),
        (example.techniques, layout.SCHEME_LABELS, layout.scheme_columns(scheme)),
    ):
        if given is not None:
            labels[columns] = [example.score(name) for name in names]
    return labels


def _tags(
    example: Example, view: View, window: Window, scheme: int, schemes: int
) -> NDArray[np.float16]:
    starts, ends = np.array(window.offsets).T
    tags = np.full((len(starts), layout.scheme_chains(schemes - 1).stop), np.nan, np.float16)

    def mark(chain: int, spans: Sequence[Span | Extent]) -> None:
        tags[:, chain] = 0
        for span in spans:
            start, end = view.from_stored(span.start, span.end)
            tags[(starts < end) & (ends > start), chain] = 1

    if example.targets is not None:
        mark(layout.TARGET_CHAIN, example.targets)
    if example.entities is not None:
        mark(layout.ENTITY_CHAIN, example.entities)
    if example.spans is not None:
        for chain, technique in enumerate(TECHNIQUES, layout.scheme_chains(scheme).start):
            mark(chain, [span for span in example.spans if span.technique == technique])
    return tags
