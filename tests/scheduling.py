"""A pytest plugin that shares the tests out among workers, and keeps one run like the next."""

import os

import pytest
from hypothesis.internal.conjecture import providers

# Beside another worker, torch's threads would spin while they wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Hypothesis would draw on constants from whichever of our modules happen to be loaded.
providers._get_local_constants = providers.Constants

_SLOW = ("cluster", "comparison", "install", "browser")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep together the tests that share a server or a file, and start with the slowest."""
    ranks = {}
    for item in items:
        rank = next((n for n, name in enumerate(_SLOW) if item.get_closest_marker(name)), 9)
        group = _group_of(item)
        item.add_marker(pytest.mark.xdist_group(group))
        ranks[group] = min(rank, ranks.get(group, rank))
    items.sort(key=lambda item: (ranks[_group_of(item)], _group_of(item)))


def _group_of(item):
    if item.get_closest_marker("cluster"):
        return "kafka" if item.path.parent.name == "cluster" else "opensearch"
    return f"{item.path.parent.name}.{item.path.stem}"


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on each test's name, and a compressed file holds the time."""
    return argname if isinstance(val, bytes) else None
