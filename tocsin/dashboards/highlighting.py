"""Cutting a text into pieces that are marked alike. Offsets never reach the browser's UTF-16."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from tocsin.records import Extent, Span

_TARGET = ""


class Piece(NamedTuple):
    """A stretch of text that lies in the same spans throughout."""

    text: str
    techniques: tuple[str, ...]
    ending: tuple[str, ...]
    """The techniques whose span ends with this piece."""
    target: bool


def pieces_of(text: str, spans: Sequence[Span], targets: Sequence[Extent] = ()) -> list[Piece]:
    """Cut a text wherever a span starts or ends, widening any that would split a character."""
    marks = [*spans, *(Span(target.start, target.end, _TARGET) for target in targets)]
    # To a reader, an emoji or a letter with its vowel is one character of several code points.
    breaks: Sequence[int] = range(len(text) + 1)
    if marks and not text.isascii():
        breaks = [0, *(match.end() for match in regex.finditer(r"\X", text))]
    changes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for mark in marks:
        if 0 <= mark.start < min(mark.end, len(text)):
            changes[breaks[bisect_right(breaks, mark.start) - 1]][mark.technique] += 1
            changes[breaks[bisect_left(breaks, min(mark.end, len(text)))]][mark.technique] -= 1

    pieces, inside = [], changes[0]
    for start, end in pairwise(sorted({*changes, len(text)})):
        after = inside + changes[end]
        techniques = tuple(name for name in inside if name != _TARGET)
        ending = tuple(name for name in techniques if name not in after)
        pieces.append(Piece(text[start:end], techniques, ending, _TARGET in inside))
        inside = after
    return pieces
