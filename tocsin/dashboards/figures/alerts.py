"""An alert's observed against expected."""

from datetime import UTC, tzinfo

from tocsin.analysis.alerts.episodes import Episode
from tocsin.analysis.alerts.explanation import Course
from tocsin.analysis.alerts.series import HOUR
from tocsin.dashboards.figures.chart import BLUE, RED, Chart, Series, gaps_in


def course_chart(episode: Episode, course: Course, zone: tzinfo = UTC) -> Chart:
    """Draw the hours round an episode, with the episode itself tinted."""
    expected = "Limit" if episode.kind == "threshold" else "Expected"
    return Chart(
        title="Observed against expected",
        x=course.starts,
        step=HOUR,
        zone=zone,
        y_title="Posts per hour",
        gaps=gaps_in(course.observed, course.starts, HOUR),
        marked=(episode.lead.since, episode.lead.until),
        series=[
            Series("Observed", course.observed, BLUE, "bars"),
            Series(expected, course.expected, RED, "dashes"),
        ],
    )
