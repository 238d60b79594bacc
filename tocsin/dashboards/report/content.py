"""What the report says. Its figures come from the page's own views."""

from collections.abc import Iterable, Iterator, Sequence

from tocsin.analysis import coverage
from tocsin.analysis.alerts.explanation import NAMELESS
from tocsin.dashboards.figures.chart import Chart, noticeable
from tocsin.dashboards.figures.pictures import picture_of
from tocsin.dashboards.report.blocks import Block, Heading, Paragraph, Picture, Table, deidentified
from tocsin.dashboards.selection import Selection
from tocsin.dashboards.views.alerts import Alerts, evidence
from tocsin.dashboards.views.narratives import narrative, narratives, targets
from tocsin.dashboards.views.overview import Overview, overview
from tocsin.dashboards.views.trends import Share, trends
from tocsin.dashboards.wording import (
    UNREAD,
    counted,
    language,
    length,
    number,
    percent,
    period,
    points,
)
from tocsin.taxonomy import TECHNIQUES, title_of

MOST_ROWS = 10
MOST_IN_FULL = 5
EXAMPLES = 2


def report_of(selection: Selection) -> list[Block]:
    """Return the report on a selection of posts."""
    state = overview(selection)
    return [
        *_opening(selection, state),
        *_changes(selection, state),
        *_alerts(selection, state.alerts),
        *_narratives(selection),
        *_targets(selection),
        *_coverage(selection, state),
        *_method(selection, state),
    ]


def _opening(selection: Selection, state: Overview) -> Iterator[Block]:
    volume = state.volume
    yield Heading("Social listening report", 0)
    when = period(selection.since, selection.until, selection.zone)
    yield Paragraph(f"{when}. Times are in {selection.zone}.", "note")
    for name, values in selection.parameters.items():
        if name not in ("since", "until"):
            chosen = deidentified(" or ".join(map(title_of, values)))
            yield Paragraph(f"Only posts with {name}: {chosen}", "note")
    if selection.desk.holds_fiction:
        yield Paragraph("Fictional data: the outbreak and its posts are made up for the demo.")

    yield Heading("In brief")
    change = "" if volume.change is None else f", {volume.change:+.0%} on {_before(selection)}"
    lines = [
        f"{counted(volume.posts, 'post')} collected{change}. Of these, {volume.reposts:,} were "
        f"reposts and {volume.not_analysed:,} were in a language that is not analysed.",
        f"We were listening for {percent(volume.covered)} of the period.",
    ]
    if volume.flagged:
        commonest = _listed(title_of(one.name).lower() for one in state.techniques[:3])
        lines.append(
            f"{percent(volume.flagged.share)} of the {volume.analysed:,} analysed posts used a "
            f"propaganda technique, most often {commonest}."
        )
    standing = [alert for alert in state.alerts.alerts if alert.status != "dismissed"]
    lines += [f"Alert: {alert.title}. {alert.finding}." for alert in standing[:MOST_IN_FULL]]
    if state.narratives and state.narratives[0].rising:
        lines.append(f"The largest rising narrative: “{deidentified(state.narratives[0].label)}”")
    yield from (Paragraph(line, "bullet") for line in lines)


def _changes(selection: Selection, state: Overview) -> Iterator[Block]:
    yield Heading("What changed")
    yield _picture(state.chart)
    if not (state.techniques or state.themes):
        yield _none_found(selection, "No technique or theme was found")
        return
    if state.techniques:
        yield _picture(trends(selection).chart)
        yield _shares("Technique", state.techniques)
    if state.themes:
        yield _shares("Theme", state.themes)
    compared = (state.techniques or state.themes)[0].change is not None
    yield Paragraph(
        "Shares are of analysed posts, reposts left out. "
        + ("Change is in percentage points, on" if compared else "Too few posts to compare with")
        + f" {_before(selection)}.",
        "note",
    )


def _alerts(selection: Selection, found: Alerts) -> Iterator[Block]:
    yield Heading("Alerts")
    yield from (Paragraph(notice, "note") for notice in found.notices)
    if not found.alerts:
        judged = found.judged_until is not None
        yield Paragraph("None was raised." if judged else "The rules have not judged any hour yet.")
    ranked = sorted(found.alerts, key=lambda alert: alert.status == "dismissed")
    for rank, alert in enumerate(ranked):
        when = period(alert.since, alert.until, selection.zone)
        verdict = "not yet reviewed" if alert.status == "new" else alert.status
        verdict += f" ({deidentified(alert.reason)})" if alert.reason else ""
        yield Heading(alert.title, 2)
        yield Paragraph(
            f"{alert.finding}, {when}. {'Ongoing' if alert.open else 'Ended'}; {verdict}."
        )
        if rank < MOST_IN_FULL and alert.status != "dismissed":
            why = evidence(selection.desk, selection.zone, alert.id)
            if why.authors is None:
                yield Paragraph(NAMELESS, "note")
            if marks := [*(f"#{tag}" for tag in why.hashtags), *why.words]:
                yield Paragraph(f"Distinctive words: {deidentified(', '.join(marks))}.")
            if why.chart:
                yield _picture(why.chart)
            yield from _quotes(post.text for post in why.examples)


def _narratives(selection: Selection) -> Iterator[Block]:
    yield Heading("Top narratives")
    found = narratives(selection, top=MOST_IN_FULL).narratives
    if not found:
        yield _none_found(selection, "No group of posts made the same claim")
    for rank, one in enumerate(found, 1):
        yield Heading(f"{rank}. {deidentified(one.label)}", 2)
        facts = [
            f"{counted(one.posts, 'post')}, with {counted(one.reposts, 'repost')}",
            counted(one.authors, "author"),
        ]
        if one.status != "unknown":
            facts.append(one.status.capitalize())
        if used := [(name, share) for name, share in one.techniques.items() if share >= 0.1][:3]:
            facts.append(", ".join(f"{title_of(name)} in {share:.0%}" for name, share in used))
        if one.burst:
            facts.append(f"{one.burst.authors:,} accounts posted nearly the same words in minutes")
        yield Paragraph(". ".join(facts) + ".")
        yield from _quotes(post.text for post in narrative(selection, one.id).examples)


def _targets(selection: Selection) -> Iterator[Block]:
    yield Heading("Targets")
    table = targets(selection, top=MOST_ROWS)
    if not table.targets:
        yield _none_found(selection, "No target of a technique was found")
        return
    names = table.techniques[:4]
    yield Table(
        ["Target", "Posts", *map(title_of, names)],
        [
            [
                deidentified(one.name),
                number(one.posts),
                *(number(one.techniques.get(name, 0)) for name in names),
            ]
            for one in table.targets
        ],
    )
    yield Paragraph("Original posts that aim each technique at the target.", "note")


def _coverage(selection: Selection, state: Overview) -> Iterator[Block]:
    yield Heading("Coverage")
    if state.sources:
        yield Table(
            ["Source", "Platform", "Share of the period"],
            [[one.name, one.platform, percent(one.covered)] for one in state.sources],
        )
    heard = coverage.covered_periods(coverage.marks_for(selection.desk.store, selection.query))
    gaps = noticeable(coverage.gaps(heard, selection.since, selection.until))
    gaps.sort(key=lambda gap: gap[1] - gap[0], reverse=True)
    yield Paragraph(
        f"Nothing was listening in {counted(len(gaps), 'gap')}, shaded in the charts. Longest:"
        if gaps
        else "There were no gaps in listening."
    )
    for start, end in gaps[:MOST_IN_FULL]:
        yield Paragraph(f"{period(start, end, selection.zone)} ({length(end - start)})", "bullet")
    if state.rejected:
        yield Paragraph(
            f"{counted(state.rejected, 'record')} could not be read since collection began."
        )


def _method(selection: Selection, state: Overview) -> Iterator[Block]:
    desk = selection.desk
    models = _listed(f"{model} for {language(lang)}" for lang, model in desk.models.items())
    yield Heading("Method and limits")
    for line in (
        "A technique describes how a post is worded, not whether it is true. An agency's own "
        "warning can be an appeal to fear.",
        f"Labels come from a model ({models}) and can be wrong, except where an analyst corrected "
        "them. Posts in other languages are counted, and not analysed.",
        "The posts are those that were collected. They do not stand for a population's opinion.",
        "Reposts count in volume, but not in shares or authors. Time in which nothing was "
        "listening is treated as missing, never as zero.",
        "Examples have no ids, links or account names. A search for their exact words could still "
        "find the author, so paraphrase them before publishing.",
    ):
        yield Paragraph(line, "bullet")
    if not state.techniques:
        return
    yield Table(
        ["Technique", *(f"Precision, {language(lang)}" for lang in desk.accuracy)],
        [
            [
                f"{label.title}: {label.definition}",
                *(
                    f"{by[name].precision:.0%}"
                    if name in by and by[name].reliable
                    else "unreliable"
                    for by in desk.accuracy.values()
                ),
            ]
            for name, label in TECHNIQUES.items()
            if any(one.name == name for one in state.techniques[:MOST_ROWS])
        ],
    )
    yield Paragraph(
        "Precision is the share of posts given a label that deserve it, measured on held-out "
        "posts whose reference labels came from a language model, not from people.",
        "note",
    )


def _none_found(selection: Selection, sentence: str) -> Paragraph:
    return Paragraph(f"{UNREAD if selection.unread else sentence} in this period.")


def _shares(heading: str, shares: Sequence[Share]) -> Table:
    return Table(
        [heading, "Posts", "Share", "Share before", "Change"],
        [
            [
                title_of(one.name),
                number(one.posts),
                percent(one.share),
                percent(one.share_before),
                points(one.change),
            ]
            for one in shares[:MOST_ROWS]
        ],
    )


def _quotes(texts: Iterable[str]) -> list[Block]:
    distinct = list(dict.fromkeys(map(deidentified, texts)))
    return [Paragraph(text, "quote") for text in distinct[:EXAMPLES]]


def _picture(chart: Chart) -> Picture:
    return Picture(chart.title, picture_of(chart))


def _before(selection: Selection) -> str:
    return f"the {length(selection.until - selection.since)} before"


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
