"""Kaplan-Meier curves, the log-rank test and the hazard ratio, from lifelines."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST_EVENTS = 5
"""What each group needs before two are compared."""


class Sample(NamedTuple):
    """How long each subject of a group was followed, and whether that ended in the event."""

    hours: NDArray[np.float64]
    happened: NDArray[np.bool_]


@dataclass(frozen=True)
class Curve:
    """The share of a group still waiting for the event. Each value holds until the next hour."""

    group: str
    """`high`, `low` or `all`."""
    subjects: int
    events: int
    median: float | None
    """In hours. None, here and in its 95% interval: not reached."""
    median_interval: tuple[float | None, float | None]
    hours: list[float]
    surviving: list[float]
    lower: list[float]
    upper: list[float]
    """The 95% confidence band."""
    at_risk: list[tuple[float, int]]
    """(hour, subjects still followed), at the same few round hours for every curve of a study."""


@dataclass(frozen=True)
class Comparison:
    """The high group against the low one."""

    p: float
    """Of the log-rank test."""
    hazard_ratio: float | None
    """Above 1, the event comes sooner in the high group. None: it has no finite estimate."""
    interval: tuple[float, float] | None
    """The ratio's 95% confidence interval."""


def curve_of(group: str, sample: Sample, ticks: Sequence[float]) -> Curve:
    """Estimate a group's curve, with its numbers at risk at the ticks."""
    from lifelines import KaplanMeierFitter

    fit = KaplanMeierFitter().fit(*sample)
    hours = np.unique([0, *sample.hours[sample.happened], sample.hours.max()])
    surviving = fit.survival_function_.loc[hours].to_numpy()[:, 0]
    lower, upper = fit.confidence_interval_.loc[hours].to_numpy().T

    def halfway(shares: NDArray[np.float64]) -> float | None:
        reached = hours[shares <= 0.5 + 1e-9]
        return float(reached[0]) if len(reached) else None

    return Curve(
        group=group,
        subjects=len(sample.hours),
        events=int(sample.happened.sum()),
        median=halfway(surviving),
        median_interval=(halfway(lower), halfway(upper)),
        hours=hours.tolist(),
        surviving=surviving.tolist(),
        lower=lower.tolist(),
        upper=upper.tolist(),
        at_risk=[(tick, int((sample.hours >= tick).sum())) for tick in ticks],
    )


def compare(high: Sample, low: Sample) -> Comparison | None:
    """Test two groups against each other; None if either has too few events."""
    if min(high.happened.sum(), low.happened.sum()) < FEWEST_EVENTS:
        return None
    import pandas as pd
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError, ConvergenceWarning
    from lifelines.statistics import logrank_test

    p = float(logrank_test(high.hours, low.hours, high.happened, low.happened).p_value)
    if not (_overlaps(high, low) and _overlaps(low, high)):
        return Comparison(p, None, None)
    table = pd.concat(
        [pd.DataFrame(one._asdict()).assign(high=flag) for one, flag in ((high, 1), (low, 0))],
        ignore_index=True,
    )
    try:
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            fit = CoxPHFitter().fit(table, "hours", "happened")
    except ConvergenceError:
        return Comparison(p, None, None)
    lower, upper = np.exp(fit.confidence_intervals_.loc["high"]).tolist()
    return Comparison(p, float(fit.hazard_ratios_["high"]), (lower, upper))


def _overlaps(one: Sample, other: Sample) -> bool:
    """Say whether one group had an event while the other was at risk, as a finite ratio needs."""
    return bool(one.hours[one.happened].min() <= other.hours.max())


def round_hours(longest: float) -> list[float]:
    """Return up to seven round times from 0 to the longest follow-up."""
    steps = (1 / 60, 1 / 12, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 48, 96)
    step = next((one for one in steps if longest < one * 7), 168 * math.ceil(longest / 168 / 6))
    return [step * number for number in range(int(longest / step) + 1)]
