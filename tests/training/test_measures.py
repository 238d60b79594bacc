import math
import random

import pytest
from sklearn import metrics

from tests.making import analysis
from tocsin.records import Span
from tocsin.training.corpora import Example
from tocsin.training.measures import by_length, estimates, measure

PAIRS = [
    (
        Example(
            id="1", text="x" * 20, techniques=("doubt", "smears"), spans=(Span(0, 10, "doubt"),)
        ),
        analysis("doubt", spans=(Span(5, 10, "doubt"),)),
    ),
    (
        Example(id="2", text="x", techniques=(), spans=()),
        analysis("doubt", spans=(Span(0, 1, "doubt"),)),
    ),
    (Example(id="3", text="x", techniques=(), stance="neutral"), analysis()),
]


def test_measures_match_working_by_hand():
    figures = {name: one for name, one in measure(PAIRS).items() if not name.startswith("any_")}
    assert figures == pytest.approx(
        {
            "techniques_micro": 2 * 1 / (2 + 2),
            "techniques_macro": (2 / 3 + 0) / 2,
            "clean_posts_flagged": 1 / 2,
            "spans": 1 / 2,
            "stance_macro": 1,
        }
    )
    assert measure(PAIRS, count_none=True)["techniques_micro"] == 2 * 2 / (4 + 3)


def guessed(posts, seed, skill):
    """The same posts for any seed, scored `skill` higher where there is a technique."""
    dice = random.Random(seed)
    pairs = []
    for number in range(posts):
        wanted = ("doubt",) * (number % 3 == 0)
        score = round(dice.uniform(0, 1 - skill) + skill * len(wanted), 2)
        given = analysis(*("doubt",) * (score >= 0.5), scores={"any": score})
        pairs.append((Example(id="1", text="x" * number, techniques=wanted), given))
    return pairs


@pytest.mark.parametrize("seed", range(5))
def test_the_papers_measures_match_scikit_learn(seed):
    pairs = guessed(60, seed, skill=seed / 10)
    truth, answers = ([bool(one.techniques) for one in side] for side in zip(*pairs, strict=True))
    scores = [got.scores["any"] for _, got in pairs]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, answers, average="binary"
    )
    expected = {
        "any_accuracy": metrics.accuracy_score(truth, answers),
        "any_precision": precision,
        "any_recall": recall,
        "any_f1": f1,
        "any_mcc": metrics.matthews_corrcoef(truth, answers),
        "any_g_mean": math.sqrt(precision * recall),
        "any_nmi": metrics.normalized_mutual_info_score(truth, answers, average_method="max"),
        "any_average_precision": metrics.average_precision_score(truth, scores),
    }
    unlabelled = (Example(id="2", text="x"), analysis("doubt", scores={"any": 1}))
    figures = measure([*pairs, unlabelled])
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_intervals_narrow_with_more_posts():
    few, many = (estimates(PAIRS * copies)["spans"] for copies in (5, 50))
    assert few.low < many.low < 0.5 < many.high < few.high


def test_a_paired_difference_sees_a_gain_that_separate_intervals_hide():
    worse, better = (estimates(guessed(300, 0, skill))["any_accuracy"] for skill in (0.1, 0.2))
    assert better.low < worse.high
    assert (better - worse).low > 0


def test_posts_are_grouped_by_length():
    sizes = {band: len(some) for band, some in by_length(guessed(330, 0, 0)[:0:-1]).items()}
    assert sizes == {"1–60": 60, "61–120": 60, "121–200": 80, "201–320": 120, "over 320": 9}
