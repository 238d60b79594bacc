"""A network's outputs for some texts, before any decision is taken."""

from typing import NamedTuple

import numpy as np

from tocsin.inference.engines import Floats
from tocsin.inference.view import View
from tocsin.inference.windows import Window


class Reading(NamedTuple):
    """The outputs under one labelling scheme, a row for each window."""

    views: list[View]
    windows: list[Window]
    logits: Floats
    """[window, label]: themes, stances, techniques, and whether there is any technique."""
    emissions: Floats
    """[window, chain, token]: targets, entities and techniques."""
    vectors: list[Floats]
    """For each window, [token, EMBEDDING_SIZE]."""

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
