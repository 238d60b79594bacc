"""Tokenising into overlapping windows, and grouping windows of like length into micro-batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

WINDOW_TOKENS = 128
OVERLAP_TOKENS = 32


class Window(NamedTuple):
    """One model input: a whole post, or a stretch of a long one."""

    owner: int
    """The index of the text that it came from."""
    ids: list[int]
    offsets: list[tuple[int, int]]
    """Each token's place in that text; empty for the tokeniser's own markers."""


class Windower:
    """Cuts texts into windows, so that the end of a long post is read like its start."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(WINDOW_TOKENS, stride=OVERLAP_TOKENS)

    def __call__(self, texts: Sequence[str]) -> list[Window]:
        """Return the windows of all the texts, in order."""
        return [
            Window(owner, part.ids, part.offsets)
            for owner, encoding in enumerate(self.tokenizer.encode_batch(list(texts)))
            for part in (encoding, *encoding.overflowing)
        ]


def micro_batches(
    windows: Sequence[Window], max_tokens: int, *, padding: bool = True
) -> Iterator[list[int]]:
    """Yield window indices sorted by length, in groups that pad to at most `max_tokens`.

    Without `padding`, the windows of a group are all of one length.
    """
    lengths = [len(window.ids) for window in windows]
    group: list[int] = []
    for index in sorted(range(len(windows)), key=lengths.__getitem__):
        too_many = (len(group) + 1) * lengths[index] > max_tokens
        if group and (too_many or (not padding and lengths[index] > lengths[group[0]])):
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def padded(windows: Sequence[Window]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the token ids padded on the right, and the mask of the real ones."""
    lengths = np.array([len(window.ids) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = [token for window in windows for token in window.ids]
    return ids, mask.astype(np.int64)
