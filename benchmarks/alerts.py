"""The share detector beside episomer's formula and a ratio rule, on simulated series; its speed.

The detector's constants were chosen on seeds below 100. These figures are from other seeds.
"""

import time
from collections import defaultdict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import t as student

from benchmarks.simulated_series import USUAL, WORLDS, simulate
from tocsin.analysis.alerts.detector import SHARE, Detector
from tocsin.analysis.alerts.scores import HOURS_A_MONTH

SEED = 1000
SERIES = 500
FALSE_ALARMS = 0.2
AFTERMATH = 24
"""An alarm this soon after a campaign neither finds it nor is false."""


def tocsin(total, count, false_alarms=FALSE_ALARMS):
    surges = Detector(SHARE, false_alarms).feed(total, count)
    opened = {}
    for surge in surges:
        opened.setdefault((surge.series, surge.since), surge.at)
    return [(series, at) for (series, _), at in opened.items()]


def episomer_limit(days):
    """Return the upper limit that earlier days, on the last axis, set for the next one."""
    n = days.shape[-1]
    errors = days - days.mean(-1, keepdims=True)
    without = ((errors**2).sum(-1, keepdims=True) - errors**2 * n / (n - 1)) / (n - 2)
    residuals = errors / np.sqrt(np.maximum(without, 1e-12) * (1 - 1 / n))
    cut = student.ppf(0.95, n - 2)
    weights = (cut / np.maximum(residuals, cut)) ** 4
    weights *= n / weights.sum(-1, keepdims=True)
    mean = (weights * days).mean(-1)
    spread = np.sqrt((weights * (days - mean[..., None]) ** 2).sum(-1) / (n - 1))
    return mean + student.ppf(0.975, n - 1) * spread * np.sqrt(1 + 1 / n)


def episomer(total, count):
    """Each hour, the last 24 hours against the seven before them. An outage counts as zero."""
    days = sliding_window_view(_last_day(count), 7 * 24 + 1, axis=0)[..., ::24]
    return _episodes(days[..., -1] > episomer_limit(days[..., :-1]), 8 * 24)


def ratio(total, count):
    """Each hour, the last 24 hours at twice the 24 before them, and at least five posts."""
    days = _last_day(count)
    return _episodes(days[24:] >= np.maximum(2 * days[:-24], 5), 2 * 24)


def _last_day(count):
    return sliding_window_view(count, 24, axis=0).sum(-1)


def _episodes(alarmed, first):
    """Count alarmed hours less than a day apart as one alarm, which favours these rules."""
    alarms, last = [], {}
    for hour, series in np.argwhere(alarmed).tolist():
        if hour - last.get(series, -24) >= 24:
            alarms.append((series, hour + first))
        last[series] = hour
    return alarms


def score(alarms, simulated, world):
    """Return the share found, false alarms a series-month, and the median hours of delay.

    Delay runs from a campaign's start to the end of the hour that raised the alarm. False alarms
    are counted over covered hours with no campaign, from the day that campaigns can begin.
    """
    usual = ~np.isnan(simulated.total)
    usual[: world.quiet_days * 24] = False
    by_series, delays = defaultdict(list), []
    for series, at in sorted(alarms):
        by_series[series].append(at)
    for series, start, end in simulated.campaigns:
        usual[start : end + AFTERMATH, series] = False
        delays += [at - start for at in by_series[series] if start < at <= end][:1]
    false = sum(usual[at - 1, series] for series, at in alarms)
    months = usual.sum() / HOURS_A_MONTH
    return len(delays) / len(simulated.campaigns), false / months, float(np.median(delays))


def main():
    detectors = (tocsin, episomer, ratio)
    print("Found, false alarms a series-month, median delay")
    print("| World |", *(f"{one.__name__} |" for one in detectors))
    for number, (name, world) in enumerate(WORLDS.items()):
        made = simulate(world, SERIES, SEED + number)
        scores = [score(one(made.total, made.count), made, world) for one in detectors]
        print(f"| {name} |", *("{:.0%}, {:.2f}, {:g} h |".format(*one) for one in scores))

    made = simulate(USUAL, SERIES, SEED)
    for false_alarms in (0.02, 0.2, 1, 5):
        figures = score(tocsin(made.total, made.count, false_alarms), made, USUAL)
        print(f"At {false_alarms} a month:", "{:.0%}, {:.3f}, {:g} h".format(*figures))
    wall, cpu = time.perf_counter(), time.process_time()
    tocsin(made.total, made.count)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{SERIES} series over {USUAL.days} days: {wall:.2f} s ({cpu:.2f} s of CPU)")


if __name__ == "__main__":
    main()
