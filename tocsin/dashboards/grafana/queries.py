"""The data sources, and the few shapes of query that the dashboards and rules put to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from grafana_foundation_sdk.builders import elasticsearch as es
from grafana_foundation_sdk.builders import expr, prometheus
from grafana_foundation_sdk.builders.dashboard import QueryVariable
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import VariableOption, VariableRefresh
from grafana_foundation_sdk.models.elasticsearch import TermsOrder
from msgspec import json

EXPRESSIONS = "__expr__"
"""The type and uid of the data source that stands for Grafana's own arithmetic."""

_GRAFANA = DataSourceRef(EXPRESSIONS, EXPRESSIONS)


@dataclass(frozen=True)
class Index:
    """One of Tocsin's indices as a data source. Its alias is its uid too."""

    alias: str
    time_field: str

    @property
    def ref(self) -> DataSourceRef:
        """How a panel names it."""
        return DataSourceRef("elasticsearch", self.alias)

    def rows(self, lucene: str, size: int = 500) -> es.Dataquery:
        """Ask for the latest documents themselves."""
        settings = es.ElasticsearchRawDataSettings().size(str(size))
        return self._query(lucene, es.RawData().id("1").settings(settings), [])

    def totals(self, lucene: str, field: str, top: int) -> es.Dataquery:
        """Ask how many documents have each of a field's commonest values."""
        return self._query(lucene, es.Count().id("1"), [commonest(field, top)])

    def series(
        self,
        lucene: str,
        *groups: Any,
        mean_of: str | None = None,
        interval: str = "auto",
        zeros: bool = False,
    ) -> es.Dataquery:
        """Ask for a count, or a field's mean, over time. Empty buckets are left out, or `zeros`."""
        settings = es.ElasticsearchDateHistogramSettings().interval(interval)
        settings.min_doc_count("0" if zeros else "1")
        times = es.DateHistogram().id("9").field(self.time_field).settings(settings)
        metric = es.Average().id("1").field(mean_of) if mean_of else es.Count().id("1")
        return self._query(lucene, metric, [*groups, times])

    def choice(self, field: str, lucene: str = "*") -> QueryVariable:
        """Return a variable of a field's values, with all of them chosen."""
        return (
            QueryVariable(field)
            .datasource(self.ref)
            .query(json.encode({"find": "terms", "field": field, "query": lucene}).decode())
            .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
            .multi(True)
            .include_all(True)
            .current(VariableOption(text="All", value="$__all"))
        )

    def _query(self, lucene: str, metric: Any, buckets: list[Any]) -> es.Dataquery:
        query = es.Dataquery().ref_id("A").datasource(self.ref).time_field(self.time_field)
        return query.query(lucene).metrics([metric]).bucket_aggs(buckets)


@dataclass(frozen=True)
class Sources:
    """The data sources of one store."""

    name: str
    """What the names of its indices start with."""
    has_prometheus: bool

    @property
    def posts(self) -> Index:
        """The posts."""
        return Index(f"{self.name}-posts", "created_at")

    @property
    def results(self) -> Index:
        """What the monitor publishes."""
        return Index(f"{self.name}-results", "time")

    @property
    def metrics(self) -> DataSourceRef:
        """Prometheus."""
        return DataSourceRef("prometheus", f"{self.name}-metrics")

    def promql(self, expression: str, legend: str) -> prometheus.Dataquery:
        """Ask Prometheus."""
        query = prometheus.Dataquery().ref_id("A").datasource(self.metrics)
        return query.expr(expression).legend_format(legend)


def commonest(field: str, top: int, id_: str = "2") -> es.Terms:
    """Group by a field's commonest values."""
    settings = es.ElasticsearchTermsSettings().size(str(top)).min_doc_count("1")
    return (
        es.Terms().id(id_).field(field).settings(settings.order_by("_count").order(TermsOrder.DESC))
    )


def kinds(lucenes: Mapping[str, str]) -> es.Filters:
    """Group by some named conditions."""
    filters = [es.Filter().label(label).query(lucene) for label, lucene in lucenes.items()]
    return es.Filters().id("2").settings(es.ElasticsearchFiltersSettings().filters([*filters]))


def formula(ref_id: str, expression: str) -> expr.TypeMath:
    """Have Grafana work something out from other queries."""
    return expr.TypeMath().ref_id(ref_id).datasource(_GRAFANA).expression(expression)


def sum_of(ref_id: str, query: str) -> expr.TypeReduce:
    """Have Grafana add up each series of another query."""
    return expr.TypeReduce().ref_id(ref_id).datasource(_GRAFANA).expression(query).reducer("sum")
