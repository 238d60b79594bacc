"""From a tag chain's emissions to stretches of text."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Range = tuple[int, int]

_INSIDE_A_WORD = re.compile(r"(?<=[\w#@])\w|(?<=\w)'(?!s\b)\w|(?<=\w')\w")
_LONGEST_WORD = 40


def inside_probabilities(
    emissions: NDArray[np.float32], switch_costs: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Return the CRF's probability that each [chain, token] is inside a span.

    This is forward-backward for two states, carried as odds. Unlike the single best path, it can
    say where a technique most likely is even when "nowhere" is likelier than any one place.
    """
    emitted = np.exp(np.minimum(emissions.T, 30), dtype=np.float64)
    both_ways = np.concatenate([emitted, emitted[::-1]], axis=1)
    switch = np.exp(-np.tile(switch_costs, 2), dtype=np.float64)
    priors = np.empty_like(both_ways)
    priors[0] = switch
    for step in range(1, len(priors)):
        odds = priors[step - 1] * both_ways[step - 1]
        priors[step] = (odds + switch) / (1 + switch * odds)
    odds = emitted * priors[:, : len(emissions)] * priors[::-1, len(emissions) :]
    probabilities: NDArray[np.float64] = (odds / (1 + odds)).T
    return probabilities


def runs(inside: NDArray[np.bool_]) -> Iterable[tuple[int, int, int]]:
    """Return (row, first, past the last) for each run of True in the rows of a matrix."""
    rows, edges = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
    return zip(rows[::2].tolist(), edges[::2].tolist(), edges[1::2].tolist(), strict=True)


def whole_words(text: str, ranges: Sequence[Range]) -> list[Range]:
    """Widen ranges to the words that they cut, drop outer spaces, and join those that then meet."""
    words: list[Range] = []
    for start, end in sorted(ranges):
        stretch = text[start:end]
        start, end = end - len(stretch.lstrip()), start + len(stretch.rstrip())
        if start >= end:
            continue
        floor, ceiling = max(start - _LONGEST_WORD, 0), end + _LONGEST_WORD
        while start > floor and _INSIDE_A_WORD.match(text, start):
            start -= 1
        while end < ceiling and _INSIDE_A_WORD.match(text, end):
            end += 1
        if words and start <= words[-1][1]:
            words[-1] = (words[-1][0], max(end, words[-1][1]))
        else:
            words.append((start, end))
    return words
