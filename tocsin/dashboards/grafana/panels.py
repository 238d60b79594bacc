"""The kinds of panel, styled once."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries, trend
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models.dashboard import (
    DashboardLinkType,
    DataTransformerConfig,
    DynamicConfigValue,
    ValueMap,
    ValueMappingResult,
)

from tocsin.dashboards.figures.chart import BLUE, GREY, ORANGE
from tocsin.dashboards.grafana.queries import EXPRESSIONS
from tocsin.dashboards.grafana.results import GROUPS
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

ALL_TIME = "30y"
"""The period of a panel that shows how things stand, whatever the time picker says."""

Panel = TypeVar("Panel", stat.Panel, table.Panel, timeseries.Panel, trend.Panel)

_LABELS = TECHNIQUES | THEMES | STANCES
_TIMES = ("since", "until")


def lines(title: str, description: str, *queries: Any, unit: str = "short") -> timeseries.Panel:
    """Return a chart over time, whose lines break where nothing is known."""
    panel = _described(timeseries.Panel(), title, description, queries)
    panel.unit(unit).min(0).legend(_legend()).span_nulls(False)
    panel.tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    return panel


def bars(title: str, description: str, *queries: Any, unit: str = "short") -> timeseries.Panel:
    """Return a chart of stacked bars over time."""
    panel = lines(title, description, *queries, unit=unit)
    panel.draw_style(styles.GraphDrawStyle.BARS).fill_opacity(85).line_width(0)
    panel.bar_alignment(styles.BarAlignment.AFTER)
    return panel.stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))


def in_plain_names(panel: timeseries.Panel, names: Iterable[str]) -> timeseries.Panel:
    """List the series of these techniques, themes or stances under their plain names."""
    for name in names:
        panel.override_by_regexp(rf"/.*\b{name}\b.*/", _set(displayName=_LABELS[name].title))
    # Largest first, and a click on a name shows that series alone.
    ranked = _legend().display_mode(styles.LegendDisplayMode.TABLE).calcs(["mean"])
    return panel.legend(
        ranked.placement(styles.LegendPlacement.RIGHT).sort_by("Mean").sort_desc(True)
    )


def total(title: str, description: str, query: Any, reducer: str = "sum") -> stat.Panel:
    """Return one number."""
    panel = _described(stat.Panel(), title, description, [query]).span(6).height(4)
    panel.graph_mode(styles.BigValueGraphMode.NONE).color_mode(styles.BigValueColorMode.NONE)
    return panel.reduce_options(common.ReduceDataOptions().calcs([reducer])).unit("locale")


def listing(
    title: str,
    description: str,
    *queries: Any,
    columns: Mapping[str, str],
    joined_on: str | None = None,
) -> table.Panel:
    """Return a table of some fields, in order, each under its heading."""
    panel = _described(table.Panel(), title, description, queries).span(24)
    panel.with_transformation(_step("filterFieldsByName", include={"names": list(columns)}))
    if joined_on:
        panel.with_transformation(_step("joinByField", byField=joined_on, mode="outerTabular"))
    if times := [
        {"targetField": one, "destinationType": "time"} for one in _TIMES if one in columns
    ]:
        panel.with_transformation(_step("convertFieldType", conversions=times))
    order = {name: place for place, name in enumerate(columns)}
    panel.with_transformation(_step("organize", indexByName=order, renameByName=dict(columns)))
    titles = {name: ValueMappingResult(text=label.title) for name, label in _LABELS.items()}
    if "technique" in columns:
        panel.override_by_name(columns["technique"], _set(mappings=[ValueMap(titles)]))
    return panel.inspect(True).no_value("–")


def linked(panel: table.Panel, heading: str, address: str) -> table.Panel:
    """Make each cell of a column a link to an address that ends with the cell's value."""
    link = {"title": "Open in Tocsin", "url": address + "${__value.raw}", "targetBlank": True}
    return panel.override_by_name(heading, _set(links=[link]))


def largest_first(panel: table.Panel, heading: str) -> table.Panel:
    """Sort a table by a column."""
    return panel.sort_by([common.TableSortByFieldState().display_name(heading).desc(True)])


def curves(title: str, description: str, query: Any) -> trend.Panel:
    """Return step curves over hours, each in its confidence band."""
    panel = _described(trend.Panel(), title, description, [query]).span(24).height(12)
    names = {"pattern": f"^(hours|({'|'.join(GROUPS)})(_lower|_upper)?)$"}
    panel.with_transformation(_step("filterFieldsByName", include=names))
    panel.with_transformation(_step("sortBy", sort=[{"field": "hours"}]))
    panel.x_field("hours").line_interpolation(styles.LineInterpolation.STEP_AFTER).line_width(2)
    panel.show_points(styles.VisibilityMode.NEVER).legend(_legend())
    share = _set(unit="percentunit", min=0, max=1)
    edge = _set(
        custom_lineWidth=0, custom_hideFrom={"legend": True, "tooltip": False, "viz": False}
    )
    for group, colour in zip(GROUPS, (GREY, ORANGE, BLUE), strict=True):
        panel.override_by_regexp(f"/^{group}.*/", [*share, *_set(color=_fixed(colour))])
        panel.override_by_name(f"{group}_lower", edge)
        band = _set(custom_fillBelowTo=f"{group}_lower", custom_fillOpacity=15)
        panel.override_by_name(f"{group}_upper", [*edge, *band])
    return panel.override_by_name("hours", _set(custom_axisLabel="Hours since the start"))


def board(uid: str, title: str, tag: str, parts: Iterable[Any]) -> dashboard.Dashboard:
    """Return a dashboard of these panels, linked to the others with the same tag."""
    others = dashboard.DashboardLink("Tocsin").type(DashboardLinkType.DASHBOARDS).tags([tag])
    made = dashboard.Dashboard(title).uid(uid).tags([tag]).link(others.keep_time(True))
    for number, panel in enumerate(parts, 1):
        made.with_panel(panel.id(number))
    return made.time("now-7d", "now").refresh("1m").timezone("browser")


def _described(panel: Panel, title: str, description: str, queries: Iterable[Any]) -> Panel:
    sources = [query.build().datasource for query in queries]
    sources = [source for source in sources if source.type_val != EXPRESSIONS]
    mixed = len({source.uid for source in sources}) > 1
    panel.datasource(styles.DataSourceRef("datasource", "-- Mixed --") if mixed else sources[0])
    return panel.title(title).description(description).targets(list(queries)).span(12).height(9)


def _legend() -> common.VizLegendOptions:
    return common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)


def _fixed(colour: str) -> dict[str, str]:
    return {"mode": "fixed", "fixedColor": colour}


def _set(**values: object) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(name.replace("_", "."), value) for name, value in values.items()]


def _step(name: str, **options: object) -> DataTransformerConfig:
    return DataTransformerConfig(name, options=options)
