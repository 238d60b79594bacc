"""Where each label sits in a network's outputs.

Corpora label the same techniques differently, so a network has a block of technique outputs for
each labelling *scheme* that it was trained on. The shared outputs come first.
"""

import numpy as np
from numpy.typing import NDArray

from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

ANY_TECHNIQUE = "any"
SCHEME_LABELS = (*TECHNIQUES, ANY_TECHNIQUE)

THEME_COLUMNS = slice(0, len(THEMES))
STANCE_COLUMNS = slice(THEME_COLUMNS.stop, THEME_COLUMNS.stop + len(STANCES))
SHARED_LABELS = STANCE_COLUMNS.stop

TARGET_CHAIN, ENTITY_CHAIN = 0, 1
SHARED_CHAINS = 2

IMPOSSIBLE = -50.0
"""The emission score of padding: low enough to rule a tag out, and finite in half precision."""


def scheme_columns(scheme: int) -> slice:
    """Return the post-level outputs of a scheme, in the order of `SCHEME_LABELS`."""
    start = SHARED_LABELS + scheme * len(SCHEME_LABELS)
    return slice(start, start + len(SCHEME_LABELS))


def scheme_chains(scheme: int) -> slice:
    """Return the tag chains of a scheme, in the order of `TECHNIQUES`."""
    start = SHARED_CHAINS + scheme * len(TECHNIQUES)
    return slice(start, start + len(TECHNIQUES))


def columns_under(scheme: int) -> NDArray[np.int64]:
    """Return the post-level outputs that are read under a scheme: the shared ones, then its own."""
    columns: NDArray[np.int64] = np.r_[:SHARED_LABELS, scheme_columns(scheme)]
    return columns


def chains_under(scheme: int) -> NDArray[np.int64]:
    """Return the tag chains that are read under a scheme: the shared ones, then its own."""
    chains: NDArray[np.int64] = np.r_[:SHARED_CHAINS, scheme_chains(scheme)]
    return chains
