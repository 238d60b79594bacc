"""Volume, and techniques or themes, over time."""

from collections.abc import Sequence
from datetime import UTC, tzinfo

from tocsin.analysis.trends import Trends
from tocsin.dashboards.figures.chart import BLUE, COLOURS, ORANGE, SKY, Chart, Series, noticeable
from tocsin.dashboards.wording import step_name
from tocsin.storage.entries import Field
from tocsin.taxonomy import title_of


def volume_chart(trends: Trends, zone: tzinfo = UTC) -> Chart:
    """Stack every post: those that shares are taken over, those not analysed, and reposts."""
    analysed = trends.posts - trends.reposts - trends.not_analysed
    layers = [
        ("Analysed", analysed, BLUE, {"kind": "original", "analysed": "true"}),
        ("Not analysed", trends.not_analysed, ORANGE, {"kind": "original", "analysed": "false"}),
        ("Reposts", trends.reposts, SKY, {"kind": "repost"}),
    ]
    return Chart(
        title="Posts over time",
        x=trends.starts,
        step=trends.step,
        zone=zone,
        gaps=noticeable(trends.gaps),
        covered=trends.covered,
        y_title=f"Posts per {step_name(trends.step)}",
        series=[
            Series(name, values, colour, "bars", None, to) for name, values, colour, to in layers
        ],
    )


def trend_chart(
    trends: Trends,
    by: Field,
    zone: tzinfo = UTC,
    *,
    share: bool = True,
    names: Sequence[str] | None = None,
) -> Chart:
    """Draw a line for each of `names`, or of the commonest values: as many as there are colours."""
    return Chart(
        title=f"{by.capitalize()}s over time",
        x=trends.starts,
        step=trends.step,
        zone=zone,
        gaps=noticeable(trends.gaps),
        covered=trends.covered,
        percent=share,
        y_title=f"{'Share of posts' if share else 'Posts'} per {step_name(trends.step)}",
        series=[
            Series(
                title_of(name),
                trends.shares(name) if share else trends.counts[name],
                colour,
                filters={by: name, "kind": "original"},
            )
            for name, colour in zip(names or trends.counts, COLOURS, strict=False)
        ],
    )
