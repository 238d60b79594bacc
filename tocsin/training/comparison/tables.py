"""A comparison's results as Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tocsin.training.comparison.plan import Method
from tocsin.training.comparison.running import Outcome, Results
from tocsin.training.measures import Estimate, by_length, estimates, measure

START, END = "<!-- tocsin compare -->", "<!-- end of tocsin compare -->"

_SCORES = {
    "any_f1": "F1",
    "any_average_precision": "Average precision",
    "techniques_micro": "Technique F1",
    "spans": "Span F1",
}
_PAPERS_MEASURES = {
    "any_accuracy": "Accuracy",
    "any_precision": "Precision",
    "any_recall": "Recall",
    "any_mcc": "MCC",
    "any_g_mean": "G-mean",
    "any_nmi": "NMI",
}

_Scores = Mapping[str, Mapping[str, Estimate]]
"""By method, then by measure."""


def section(results: Results, methods: Mapping[str, Method]) -> str:
    """Return one dataset's tables."""
    scores = {name: _estimates(results, results.outcomes[name]) for name in methods}
    roots = {name: method for name, method in methods.items() if method.base not in methods}
    marked = sum(bool(example.techniques) for example in results.test)
    posts = len(results.test)
    parts = [
        f"### {results.dataset.title}",
        f"Trained on {results.training_posts:,} posts, of which {results.dataset.hold_out:.0%} are "
        f"held out. Tested on {posts:,} others, of which {marked / posts:.0%} have a technique, so "
        f"flagging them all would score an F1 of {2 * marked / (marked + posts):.3f}.",
        _scores_table(results, methods, scores),
        _differences_table(methods, scores),
        _measures_table(roots, scores),
        _lengths_table(results, roots),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def write_into(page: Path, markdown: str) -> None:
    """Replace the tables that a page has, or add them at its end, and leave the rest as it is."""
    text = page.read_text("utf-8") if page.exists() else ""
    block = f"{START}\n\n{markdown}\n{END}"
    text, found = re.subn(f"{START}.*?{END}", lambda _: block, text, flags=re.DOTALL)
    page.write_text(text if found else f"{text}\n{block}\n", "utf-8")


def _estimates(results: Results, outcome: Outcome) -> dict[str, Estimate]:
    scores = estimates(list(zip(results.test, outcome.analyses, strict=True)))
    if not any(analysis.spans for analysis in outcome.analyses):
        scores.pop("spans", None)
    return scores


def _scores_table(results: Results, methods: Mapping[str, Method], scores: _Scores) -> str:
    rows = []
    for name, method in methods.items():
        outcome = results.outcomes[name]
        seconds = outcome.training_seconds
        speed = len(outcome.analyses) / max(outcome.reading_seconds, 1e-3)
        rows.append(
            [
                f"`{name}`",
                method.title if method.base else f"**{method.title}**",
                *(_score(scores[name].get(one)) for one in _SCORES),
                f"{float(f'{speed:.2g}'):,.0f}",
                method.training_time if seconds is None else f"{seconds:,.0f} s",
            ]
        )
    return _table(["Method", "", *_SCORES.values(), "Posts a second", "Training"], rows)


def _differences_table(methods: Mapping[str, Method], scores: _Scores) -> str:
    rows = [
        [f"`{name}` − `{base}`", *(_difference(scores[name], scores[base], one) for one in _SCORES)]
        for name, method in methods.items()
        if (base := method.base) and base in methods
    ]
    return _table(["Paired difference; bold excludes zero", *_SCORES.values()], rows)


def _measures_table(methods: Mapping[str, Method], scores: _Scores) -> str:
    rows = [
        [
            f"`{name}`",
            *(f"{scores[name][one].value:.3f}" for one in _PAPERS_MEASURES),
            method.reported or "–",
        ]
        for name, method in methods.items()
    ]
    return _table(["Method", *_PAPERS_MEASURES.values(), "In its paper (not comparable)"], rows)


def _lengths_table(results: Results, methods: Iterable[str]) -> str:
    bands = {
        name: by_length(list(zip(results.test, results.outcomes[name].analyses, strict=True)))
        for name in methods
    }
    sizes = [f"{band} ({len(some):,})" for band, some in next(iter(bands.values())).items()]
    rows = []
    for name, groups in bands.items():
        figures = (measure(some).get("any_f1") for some in groups.values())
        rows.append([f"`{name}`", *("–" if f1 is None else f"{f1:.3f}" for f1 in figures)])
    return _table(["F1 by characters (posts)", *sizes], rows)


def _score(estimate: Estimate | None) -> str:
    return f"{estimate.value:.3f} ({estimate.low:.2f}–{estimate.high:.2f})" if estimate else "–"


def _difference(variant: Mapping[str, Estimate], base: Mapping[str, Estimate], name: str) -> str:
    if name not in variant or name not in base:
        return "–"
    change = variant[name] - base[name]
    text = f"{change.value:+.3f} ({change.low:+.3f}, {change.high:+.3f})"
    return text if change.low <= 0 <= change.high else f"**{text}**"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows] if rows else []
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
