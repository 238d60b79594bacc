"""Whether a narrative is new, growing or fading: a period's last quarter against the rest."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

_FACTOR = 1.5
_STANDARD_ERRORS = 2


class Status(StrEnum):
    """Where a narrative is heading."""

    NEW = "new"
    GROWING = "growing"
    STEADY = "steady"
    FADING = "fading"
    UNKNOWN = "unknown"
    """Nothing was listening in one of the two parts of the period."""


def status_of(
    posts: NDArray[np.int64],
    *,
    first_seen: datetime,
    starts: Sequence[datetime],
    listened: NDArray[np.float64],
    all_posts: NDArray[np.int64],
) -> Status:
    """Judge a narrative's posts in each bucket, given the time listened and all the posts in each.

    A change must show both per hour listened and against the other posts, so that neither a gap
    nor a change in how much is collected passes for one.
    """
    split = len(starts) * 3 // 4
    if not (listened[:split].any() and listened[split:].any()):
        return Status.UNKNOWN
    if first_seen >= starts[split]:
        return Status.NEW
    recent, total = int(posts[split:].sum()), int(posts.sum())
    exposures = [one for one in (listened, all_posts - posts) if one.sum() > 0]
    expected = [float(one[split:].sum() / one.sum()) for one in exposures]
    if _exceeds(recent, total, max(expected)):
        return Status.GROWING
    if not recent or _exceeds(total - recent, total, 1 - min(expected)):
        return Status.FADING
    return Status.STEADY


def _exceeds(part: int, total: int, share: float) -> bool:
    """Say whether a part of the posts is more than its expected share, by much and past chance."""
    error = (total * share * (1 - share)) ** 0.5
    by_much = part * (1 - share) >= _FACTOR * (total - part) * share
    return bool(by_much and part - 0.5 > total * share + _STANDARD_ERRORS * error)
