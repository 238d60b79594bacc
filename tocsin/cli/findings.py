"""Trends, narratives, targets and survival as tables and as JSON Lines."""

import shutil
from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np

from tocsin.analysis.narratives import Narrative, NarrativeDetail
from tocsin.analysis.survival import Survival
from tocsin.analysis.targets import TargetTable
from tocsin.analysis.trends import Trends, Values
from tocsin.cli.output import plain, print_json_lines, print_rows, say
from tocsin.taxonomy import title_of

_BARS = "▁▂▃▄▅▆▇█"
_LISTED = 6


def print_trends(trends: Trends, by: str, *, each_step: bool, as_json: bool) -> None:
    """Print a row for each step, or one for each value with its whole course."""
    steps = range(len(trends.starts))
    shares = {name: trends.shares(name) for name in trends.counts}
    if as_json:
        print_json_lines(
            {
                "start": trends.starts[step],
                "end": trends.starts[step] + trends.step,
                "covered": float(trends.covered[step]),
                **{
                    name: _whole(getattr(trends, name)[step])
                    for name in ("posts", "reposts", "not_analysed", "analysed")
                },
                "counts": {name: _whole(one[step]) for name, one in trends.counts.items()},
                "shares": {name: float(one[step]) for name, one in shares.items()},
            }
            for step in steps
        )
    elif not np.nansum(trends.posts):
        print_rows([], as_json=False)
    elif each_step:
        shown = _fitting(list(shares))
        rows = [
            {"start": trends.starts[step], "posts": _whole(trends.posts[step])}
            | {f"{title_of(name)} %": _percent(shares[name][step]) for name in shown}
            for step in steps
        ]
        print_rows(rows, as_json=False)
    else:
        print_rows(_courses(trends, by), as_json=False)
        start, end = trends.starts[0], trends.starts[-1] + trends.step
        say(
            f"From {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M %Z}. Shares are of "
            f"{np.nansum(trends.analysed):,.0f} analysed originals. A dot: nothing is known."
        )


def _courses(trends: Trends, by: str) -> list[dict[str, object]]:
    def row(name: str, counts: Values, over: Values | None) -> dict[str, object]:
        share = None if over is None else _percent(np.nansum(counts) / np.nansum(over))
        trend = _sparkline(counts, 40, over)
        return {by: name, "posts": int(np.nansum(counts)), "%": share, "trend": trend}

    rows = [row(title_of(name), one, trends.analysed) for name, one in trends.counts.items()]
    return [row("All posts", trends.posts, None), *rows]


def print_narratives(narratives: Sequence[Narrative], *, as_json: bool) -> None:
    """Print a row for each narrative."""
    if as_json:
        print_json_lines(map(_record, narratives))
        return
    rows = [
        {
            "id": one.id,
            "posts": one.posts,
            "authors": one.authors,
            "trend": _sparkline(one.trend, 12),
            "status": f"{one.status}, coordinated" if one.coordination else one.status,
            "narrative": one.label,
        }
        for one in narratives
    ]
    print_rows(rows, as_json=False, empty="No matching post is in a narrative.")


def print_narrative(detail: NarrativeDetail, *, as_json: bool) -> None:
    """Print all that is known of one narrative."""
    one, burst = detail.narrative, detail.narrative.coordination
    examples = [entry.post.text for entry in one.examples[1:5]]
    spread = {"hashtags": detail.hashtags, "platforms": detail.platforms, "langs": detail.langs}
    if as_json:
        more = {"examples": examples, "targets": detail.targets.targets, **spread}
        print_json_lines([_record(one) | more])
        return
    facts = {
        "Status": one.status,
        "Seen": f"{one.first_seen:%Y-%m-%d %H:%M} to {one.last_seen:%Y-%m-%d %H:%M %Z}",
        "Posts": f"{one.posts:,}, of which {one.reposts:,} are reposts",
        "Authors": f"{one.authors:,}",
        "Trend": _sparkline(one.trend, 40),
        "Coordination": burst
        and f"{burst.authors:,} accounts posted near-identical text "
        f"from {burst.start:%Y-%m-%d %H:%M} to {burst.end:%H:%M %Z}",
        "Techniques": _listed(one.techniques),
        "Themes": _listed(one.themes),
        "Stance": _listed(one.stances),
        "Targets": _listed({target.name: target.posts for target in detail.targets.targets}),
        "Hashtags": _listed(detail.hashtags),
        "Platforms": _listed(detail.platforms),
        "Languages": _listed(detail.langs),
        "Typical post": one.typical and one.typical.post.text,
    }
    print(plain(one.label), end="\n\n")
    for name, fact in (*facts.items(), *(("Also", text) for text in examples)):
        if fact:
            print(f"{name:<13} {plain(fact)}")


def _record(one: Narrative) -> dict[str, object]:
    return {
        "id": one.id,
        "label": one.label,
        "status": one.status,
        "posts": one.posts,
        "reposts": one.reposts,
        "authors": one.authors,
        "first_seen": one.first_seen,
        "last_seen": one.last_seen,
        "coordination": one.coordination,
        "techniques": one.techniques,
        "themes": one.themes,
        "stances": one.stances,
        "typical": one.typical and {"key": one.typical.post.key, "text": one.typical.post.text},
        "trend": {
            "start": one.starts[0],
            "step_seconds": one.step // timedelta(seconds=1),
            "posts": list(map(_whole, one.trend)),
        },
    }


def print_targets(table: TargetTable, *, as_json: bool) -> None:
    """Print a row for each target; on a terminal, with the techniques that fit across it."""
    if as_json:
        print_json_lines(table.targets)
        return
    rows = [
        {"target": one.name, "posts": one.posts, "authors": one.authors}
        | {title_of(name): one.techniques.get(name, 0) for name in _fitting(table.techniques)}
        for one in table.targets
    ]
    print_rows(rows, as_json=False, empty="No matching post aims a technique at a target.")


def print_survival(study: Survival, *, as_json: bool) -> None:
    """Print each group's figures and its numbers at risk, and then what they show."""
    if as_json:
        design = vars(study.design).copy()
        design["silence_seconds"] = design.pop("silence").total_seconds()
        words = {"question": study.question, "finding": study.finding}
        print_json_lines([words | vars(study) | {"design": design}])
        return
    print(study.question, end="\n\n")
    if study.curves:
        groups = [
            {
                "group": curve.group,
                "subjects": curve.subjects,
                "events": curve.events,
                "median": _hours(curve.median),
                "95% interval": " to ".join(map(_hours, curve.median_interval))
                if curve.median_interval[0] is not None
                else None,
            }
            for curve in study.curves
        ]
        at_risk = [
            {"at risk": curve.group} | {_hours(hour): count for hour, count in curve.at_risk}
            for curve in study.curves
        ]
        for rows in (groups, at_risk):
            print_rows(rows, as_json=False)
            print()
    print(study.finding)


def _fitting(names: Sequence[str]) -> Sequence[str]:
    """Return as many of a table's columns as the terminal has room for; with none, all of them."""
    return names[: max((shutil.get_terminal_size((1000, 0)).columns - 32) // 15, 1)]


def _sparkline(counts: Values, width: int, over: Values | None = None) -> str:
    """Draw mean counts, or their share of `over`, in up to `width` characters."""
    cuts = np.arange(0, len(counts), -(-len(counts) // width))
    base = np.add.reduceat(np.nan_to_num(counts * 0 + 1 if over is None else over), cuts)
    values = np.add.reduceat(np.nan_to_num(counts), cuts) / np.where(base > 0, base, 1)
    heights = np.ceil(values / (values.max() or 1) * (len(_BARS) - 1)).astype(int)
    return "".join(
        _BARS[height] if any_ else "·" for height, any_ in zip(heights, base, strict=True)
    )


def _listed(values: Mapping[str, float]) -> str:
    """Join counts, or shares of labels, with their names."""
    return ", ".join(
        f"{name} {value:,}" if isinstance(value, int) else f"{title_of(name)} {value:.0%}"
        for name, value in list(values.items())[:_LISTED]
    )


def _whole(count: float) -> int | None:
    return None if np.isnan(count) else int(count)


def _percent(share: float) -> float | None:
    return None if np.isnan(share) else round(100 * float(share), 1)


def _hours(hours: float | None) -> str:
    if hours is None:
        return "not reached"
    return f"{hours * 60:.3g} min" if 0 < hours < 1 else f"{round(hours, 1):,g} h"
