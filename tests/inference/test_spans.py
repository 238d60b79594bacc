"""The CRF, in training and in decoding, against adding up every path."""

from itertools import pairwise, product

import numpy as np
import pytest
import torch

from tocsin.inference.layout import IMPOSSIBLE
from tocsin.inference.spans import inside_probabilities, runs
from tocsin.training.loss import chain_loss

PATHS = np.array(list(product([0, 1], repeat=6)), np.float32)


def path_probabilities(emissions, cost):
    switches = [sum(a != b for a, b in pairwise([0, *path, 0])) for path in PATHS]
    weights = np.exp(PATHS @ emissions - cost * np.array(switches))
    return weights / weights.sum()


@pytest.mark.parametrize("seed", range(5))
def test_marginals_and_loss_are_exact_whatever_the_padding(seed):
    dice = np.random.default_rng(seed)
    emissions, cost = dice.normal(0, 3, 6).astype(np.float32), dice.uniform(0, 4, 1).astype("f4")
    expected = path_probabilities(emissions, cost)
    padded = np.append(emissions, [IMPOSSIBLE] * seed).astype(np.float32)

    assert inside_probabilities(padded[None], cost)[0, :6] == pytest.approx(expected @ PATHS, 1e-4)

    tags = torch.tensor(np.pad(PATHS, ((0, 0), (0, seed))))[..., None]
    losses = chain_loss(
        torch.tensor(padded)[None, :, None].expand_as(tags), tags, torch.tensor(cost)
    )
    assert losses[:, 0].numpy() == pytest.approx(-np.log(expected), abs=1e-3)


def test_runs_are_found_in_each_row():
    inside = np.array([[1, 1, 0, 1], [0, 0, 0, 0], [0, 1, 1, 1]], bool)
    assert list(runs(inside)) == [(0, 0, 2), (0, 3, 4), (2, 1, 4)]
