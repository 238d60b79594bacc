"""The panels that read Prometheus, against a real one that scrapes Tocsin's own metrics."""

import json

import httpx
import pytest

from tests.servers import process
from tocsin.config.cluster import MetricsSettings
from tocsin.stream import metrics

pytestmark = pytest.mark.cluster

VERSION = "2.34.0"


def prometheus(folder, port, target):
    prefix = process.conda_package("prometheus", VERSION)
    job = {"job_name": "tocsin", "static_configs": [{"targets": [f"{process.LOOPBACK}:{target}"]}]}
    settings = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    command = [prefix / "bin/prometheus", f"--web.listen-address={process.LOOPBACK}:{port}"]
    ready = f"http://{process.LOOPBACK}:{port}/-/ready"
    return process.Server(
        "Prometheus", command, ready=lambda: process.answers(ready), log=folder / "log", cwd=folder
    )


def work():
    metrics.count(added=5)
    metrics.LAG.labels("0").set(7)
    metrics.LEADING.set(1)
    for histogram in (metrics.BATCH_RECORDS, metrics.LATENCY_SECONDS):
        histogram.observe(1)
    metrics.STAGE_SECONDS.labels("write").observe(0.1)


def test_every_query_finds_data(bundle, tmp_path):
    def has_data(expression):
        work()
        query = {"query": expression.replace("$__rate_interval", "1m")}
        url = f"http://{process.LOOPBACK}:{port}/api/v1/query"
        answer = httpx.get(url, params=query, timeout=120, trust_env=False)
        values = [one["value"][1] for one in answer.raise_for_status().json()["data"]["result"]]
        return any(float(value) > 0 for value in values)

    expressions = [
        target["expr"]
        for board in bundle.dashboards
        for panel in board["panels"]
        for target in panel["targets"]
        if target["datasource"]["type"] == "prometheus"
    ]
    assert len(expressions) == 6
    port, target = process.free_ports(2)
    with metrics.serving(MetricsSettings(port=target), {}), prometheus(tmp_path, port, target):
        for expression in expressions:
            process.wait_for(lambda one=expression: has_data(one), expression)
