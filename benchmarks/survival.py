"""Whether survival studies recover a planted hazard ratio, and how often they cry wolf.

Hashtags begin before, during and between two periods of listening, and only the posts that were
heard are studied. Each waits an exponential time for its second author.
"""

from datetime import timedelta

import numpy as np

from tests.making import analysis, coverage, post
from tocsin.analysis.survival import Design, Studies, Subjects
from tocsin.storage.entries import Entry
from tocsin.storage.store import Query
from tocsin.storage.timelines import timelines_in

LISTENED = [(0, 200), (230, 400)]
DESIGN = Design(subjects=Subjects.HASHTAGS, split="doubt", authors=2, silence=timedelta(hours=24))


class _Simulated:
    """As much of a store as a study reads."""

    def __init__(self, seed, ratio, hashtags=300):
        rng = np.random.default_rng(seed)
        self.entries = []
        for tag in range(hashtags):
            start, high = rng.uniform(-50, 400), rng.random() < 0.5
            found = analysis(scores={"doubt": 0.9 if high else 0.1})
            for hours in (start, start + rng.exponential(8 / ratio if high else 8)):
                if any(since <= hours < until for since, until in LISTENED):
                    heard = post(len(self.entries), hours=hours, hashtags=(f"tag{tag}",))
                    self.entries.append(Entry(heard, found))

    def timelines(self, _, by, *, opening):
        return timelines_in(sorted(self.entries, key=lambda one: one.post.created_at), by, opening)

    def extent(self):
        return None

    def coverage(self, *_):
        return [coverage(*period) for period in LISTENED]


def comparisons(ratio, runs):
    return [
        Studies(_Simulated(seed, ratio)).run(Query(), DESIGN).comparison for seed in range(runs)
    ]


def main():
    for ratio, runs in ((2, 100), (1, 300)):
        found = comparisons(ratio, runs)
        median = np.median([one.hazard_ratio for one in found])
        held = np.mean([one.interval[0] <= ratio <= one.interval[1] for one in found])
        significant = np.mean([one.p < 0.05 for one in found])
        print(
            f"Planted ratio {ratio}, {len(found):,} runs: median estimate {median:.2f}, "
            f"within the 95% interval in {held:.1%}, p < 0.05 in {significant:.1%}"
        )


if __name__ == "__main__":
    main()
