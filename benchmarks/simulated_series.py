"""Hourly series with planted campaigns, in worlds that differ in how they mislead a detector."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter


@dataclass(frozen=True)
class World:
    """How series behave. Spreads are standard deviations of logarithms."""

    days: int = 90
    quiet_days: int = 14
    """No campaign is planted before this."""
    shares: tuple[float, float] = (0.05, 0.3)
    bursts: float = 0.15
    """The share's spread from hour to hour."""
    tail: float = 100
    """The degrees of freedom of those bursts."""
    clumps: float = 0
    """The mean number of further posts that come with each one, all alike."""
    moods: float = 0.05
    """The spread of swings in the share that last about `mood_hours`."""
    mood_hours: float = 8
    drift: float = 0.02
    """The spread of a day's step in the share's random walk."""
    rhythm: float = 0.05
    """How far the share follows the time of day, and the weekend."""
    news: float = 2
    """A month's news surges, which multiply every kind of post by 2 to 8 and then fade."""
    news_shift: float = 0.05
    """The spread of the change that a news surge makes to the share."""
    outages: float = 1.5
    """A month's outages, of 2 to 36 hours each."""


USUAL = World()
WORLDS = {
    "usual": USUAL,
    "calm": replace(USUAL, bursts=0, moods=0, drift=0, rhythm=0, news_shift=0),
    "bursty": replace(USUAL, bursts=0.35),
    "heavy tails": replace(USUAL, tail=5),
    "clumped": replace(USUAL, bursts=0.05, clumps=0.5),
    "autocorrelated": replace(USUAL, moods=0.18),
    "slow swings": replace(USUAL, moods=0.15, mood_hours=48),
    "fast drift": replace(USUAL, drift=0.07),
    "strong rhythm": replace(USUAL, rhythm=0.35),
    "news shifts share": replace(USUAL, news_shift=0.18),
    "many outages": replace(USUAL, outages=6),
    "rare technique": replace(USUAL, shares=(0.01, 0.05)),
    "common technique": replace(USUAL, shares=(0.3, 0.6)),
    "short history": replace(USUAL, days=21, quiet_days=5),
}


@dataclass(frozen=True)
class Simulated:
    """Series, and the truth about them."""

    total: np.ndarray
    """[hour, series]; NaN in an outage."""
    count: np.ndarray
    campaigns: list[tuple[int, int, int]]
    """The series, the first hour and the end of each."""


def simulate(world: World, series: int, seed: int) -> Simulated:
    random = np.random.default_rng(seed)
    hours = np.arange(world.days * 24)[:, None]
    shape, months = (len(hours), series), world.days / 30

    def swings(spread, length):
        kept = np.exp(-1 / length)
        return lfilter([spread * np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=shape), 0)

    def daily():
        return np.sin(2 * np.pi * (hours / 24 + random.random(series)))

    weekend = (hours + random.integers(168, size=series)) % 168 >= 120
    rate = np.exp(random.uniform(np.log(15), np.log(400), series) + swings(0.25, 72))
    rate *= (1 + 0.6 * daily()) * (1 - 0.25 * weekend) * random.lognormal(0, 0.15, shape)
    share = np.exp(random.uniform(*np.log(world.shares), series))
    logit = np.log(share / (1 - share)) + world.rhythm * (daily() + weekend)
    logit += random.normal(0, world.drift / np.sqrt(24), shape).cumsum(0)
    logit += swings(world.moods, world.mood_hours)
    logit += world.bursts * random.standard_t(world.tail, shape) * np.sqrt(1 - 2 / world.tail)

    lift, missing, campaigns = np.ones(shape), np.zeros(shape, bool), []
    for one in range(series):
        for start in random.integers(len(hours), size=random.poisson(world.news * months)):
            fading = np.exp(-np.arange(len(hours) - start) / random.uniform(6, 30))
            rate[start:, one] *= 1 + random.uniform(1, 7) * fading
            logit[start:, one] += random.normal(0, world.news_shift) * fading
        for start in random.integers(len(hours), size=random.poisson(world.outages * months)):
            missing[start : start + random.integers(2, 37), one] = True
        for slot in range(world.quiet_days * 24, len(hours) - 14 * 24, 25 * 24):
            start, length = slot + random.integers(11 * 24), random.integers(8, 49)
            lift[start : start + length, one] = random.uniform(1.75, 4)
            missing[start : start + length, one] = False
            campaigns.append((one, start, start + length))

    def posts(mean):
        clumps = random.poisson(mean / (1 + world.clumps))
        return clumps + random.poisson(clumps * world.clumps)

    count = posts(rate * lift / (1 + np.exp(-logit)))
    total = count + posts(rate / (1 + np.exp(logit)))
    return Simulated(np.where(missing, np.nan, total), np.where(missing, 0.0, count), campaigns)
