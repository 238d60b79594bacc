"""Grafana's alert rules, which pass Tocsin's alerts on to its contact points."""

from datetime import timedelta
from typing import Literal

from grafana_foundation_sdk.builders import alerting, elasticsearch
from grafana_foundation_sdk.models.alerting import RelativeTimeRange

from tocsin.dashboards.grafana.boards import OPEN_ALERTS
from tocsin.dashboards.grafana.queries import EXPRESSIONS, Sources, commonest, formula, sum_of

LOOK_BACK = timedelta(days=7)
"""An episode that is older, as in a replayed archive, alerts nobody."""
MONITOR_SILENT_AFTER = timedelta(minutes=5)


def rules(sources: Sources, page: str) -> list[alerting.Rule]:
    """Return a rule that fires for each open episode, and one for when none could be raised."""
    episodes = sources.results.series(
        OPEN_ALERTS, commonest("alert", 100), commonest("title", 1, "3"), interval="1d"
    )
    heartbeat = sources.results.series("type:monitor", interval="1m", zeros=True)
    return [
        _rule(sources, "Tocsin has an open alert", episodes, LOOK_BACK, "$B > 0", no_data="OK")
        .uid(f"{sources.name}-open-alert")
        .annotations(
            {
                "summary": "{{ $labels.title }}",
                "description": f"The evidence: {page}/alerts/{{{{ $labels.alert }}}}",
            }
        ),
        _rule(sources, "Tocsin's monitor has stopped", heartbeat, MONITOR_SILENT_AFTER, "$B == 0")
        .uid(f"{sources.name}-no-monitor")
        .annotations({"summary": "No alert can be raised until tocsin monitor runs again."}),
    ]


def _rule(
    sources: Sources,
    title: str,
    query: elasticsearch.Dataquery,
    period: timedelta,
    condition: str,
    no_data: Literal["OK", "Alerting"] = "Alerting",
) -> alerting.Rule:
    summed = sum_of("B", "A")
    recently = RelativeTimeRange(int(period.total_seconds()), 0)
    steps = [
        alerting.Query("A").datasource_uid(sources.results.alias).model(query),
        alerting.Query("B").datasource_uid(EXPRESSIONS).model(summed),
        alerting.Query("C").datasource_uid(EXPRESSIONS).model(formula("C", condition)),
    ]
    rule = alerting.Rule(title).folder_uid(sources.name).rule_group(sources.name).org_id(1)
    rule.queries([step.relative_time_range(recently) for step in steps]).condition("C")
    return rule.for_val("0s").no_data_state(no_data).exec_err_state("Error")
