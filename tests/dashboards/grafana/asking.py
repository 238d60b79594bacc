"""Putting a panel's query to the real index, as Grafana's Elasticsearch data source would."""

import json
import re
from datetime import UTC, datetime

from tocsin.config.section import duration_of


class Asker:
    """Answers the targets of one dashboard, with its variables at their defaults or as `chosen`."""

    def __init__(self, store, bundle, dashboard=None, **chosen):
        self._request = store.connection.request
        self._sources = {source["uid"]: source for source in bundle.data_sources}
        self._period = _period(dashboard["time"]["from"]) if dashboard else None
        self._values = {}
        for variable in dashboard["templating"].get("list", []) if dashboard else []:
            self._values[variable["name"]] = self._default(variable)
        self._values |= chosen

    def panel(self, panel):
        """Return the rows of each of a panel's Elasticsearch queries, by refId."""
        period = _period(panel["timeFrom"]) if "timeFrom" in panel else self._period
        return {
            target["refId"]: self.rows(target, period)
            for target in panel["targets"]
            if target["datasource"]["type"] == "elasticsearch"
        }

    def rows(self, target, period):
        """Return documents, or a row for each innermost bucket."""
        source = self._sources[target["datasource"]["uid"]]["jsonData"]
        now, time = datetime.now(UTC), source["timeField"]
        lucene = re.sub(r"\$\{?(\w+)(:raw\})?", lambda one: self._values[one[1]], target["query"])
        conditions = [{"range": {time: {"gte": now - period, "lte": now}}}, _lucene(lucene)]
        body = {"query": {"bool": {"filter": conditions}}, "size": 0}
        (metric,) = target["metrics"]
        if metric["type"] == "raw_data":
            body |= {"size": int(metric["settings"]["size"]), "sort": [{time: "desc"}]}
        else:
            body["aggs"] = _aggregations(target["bucketAggs"], metric, now - period, now)
        answer = self._request("POST", f"/{source['index']}/_search", body)
        if metric["type"] == "raw_data":
            return [hit["_source"] for hit in answer["hits"]["hits"]]
        return list(_flattened(answer["aggregations"], target["bucketAggs"], {}))

    def _default(self, variable):
        if variable["type"] == "textbox":
            return variable["query"]
        if variable["type"] == "custom":
            return variable["current"]["value"]
        lookup = json.loads(variable["query"])
        terms = {"type": "terms", "field": lookup["field"], "settings": {"size": "500"}}
        target = variable | lookup | {"metrics": [{"type": "count"}], "bucketAggs": [terms]}
        options = [json.dumps(row[lookup["field"]]) for row in self.rows(target, self._period)]
        assert options, variable["name"]
        return variable.get("allValue") or f"({' OR '.join(options)})"


def _period(text):
    return duration_of(text.removeprefix("now-").replace("30y", "1565w"))


def _lucene(text):
    return {"query_string": {"query": text, "analyze_wildcard": True}}


def _aggregations(buckets, metric, since, until):
    if not buckets:
        kind = metric["type"]
        return {} if kind == "count" else {"value": {kind: {"field": metric["field"]}}}
    kind, field, settings = (buckets[0].get(name) for name in ("type", "field", "settings"))
    if kind == "terms":
        options = {"field": field, "size": int(settings["size"])}
    elif kind == "filters":
        options = {"filters": {one["label"]: _lucene(one["query"]) for one in settings["filters"]}}
    else:
        interval = settings["interval"].replace("auto", "1h")
        options = {
            "field": field,
            "calendar_interval" if interval == "1y" else "fixed_interval": interval,
            "min_doc_count": int(settings["min_doc_count"]),
            "extended_bounds": {"min": since, "max": until},
        }
    return {"next": {kind: options, "aggs": _aggregations(buckets[1:], metric, since, until)}}


def _flattened(found, buckets, row):
    if not buckets:
        yield row | {"Count": found["doc_count"], **found.get("value", {})}
        return
    inner = found["next"]["buckets"]
    keyed = inner.items() if isinstance(inner, dict) else [(one["key"], one) for one in inner]
    for key, one in keyed:
        yield from _flattened(one, buckets[1:], row | {buckets[0].get("field", "filter"): key})
