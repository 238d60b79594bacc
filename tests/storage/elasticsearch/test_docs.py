"""The manual's table of fields and its worked queries."""

import json
import re
from pathlib import Path

import pytest

from tests.making import analysis, post, write
from tests.servers.proxy import proxy
from tocsin.records import Link, Span
from tocsin.storage.elasticsearch.documents import FIELDS

pytestmark = pytest.mark.cluster

MANUAL = (Path(__file__).parents[3] / "docs/elasticsearch.md").read_text("utf-8")


@pytest.fixture
def manual(elasticsearch_store):
    """The manual's text, naming an index that holds a few posts."""
    doubt = analysis("doubt", links=(Link("ministry", "doubt", 0.9, ()),))
    fear = analysis("appeal_to_fear", spans=(Span(2, 15, "appeal_to_fear"),))
    write(
        elasticsearch_store,
        (post(1, "Is the ministry vaccinating anyone?", author="a"), doubt),
        (post(2, "الوزارة واللقاحات", hours=1, author="b"), doubt),
        (post(3, "Trust the ministry?", hours=2, repost_of="9", author="c"), doubt),
        (post(4, "💉 They will die"), fear),
        (post(5, "Habari"), None),
    )
    elasticsearch_store.extent()
    return MANUAL.replace("tocsin-posts", elasticsearch_store.posts.alias)


def test_every_field_is_documented():
    table = MANUAL.partition("## Fields")[2].partition("## Worked")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == set(FIELDS)


def test_the_worked_queries_give_what_they_say(manual, elasticsearch_store):
    by_day, stemmed, aims = (
        elasticsearch_store.connection.request("POST", path, json.loads(body))
        for path, body in re.findall(r"```http\nGET (\S+)\n(.*?)```", manual, re.DOTALL)
    )
    (day,) = by_day["aggregations"]["days"]["buckets"]
    techniques = {one["key"]: one["doc_count"] for one in day["techniques"]["buckets"]}
    assert (day["doc_count"], techniques) == (3, {"doubt": 2, "appeal_to_fear": 1})
    assert [hit["_id"] for hit in stemmed["hits"]["hits"]] == ["test:2", "test:1"]
    (aim,) = aims["aggregations"]["aims"]["buckets"]
    assert (aim["key"], aim["authors"]["value"]) == ("ministry|doubt", 2)


def as_elasticsearch(request, forward):
    """Stand between the official client and OpenSearch, which it would refuse."""
    request.headers.update({"accept": "application/json", "content-type": "application/json"})
    response = forward(request)
    response.headers["x-elastic-product"] = "Elasticsearch"
    return response


def test_the_official_clients_example_prints_the_span(manual, elasticsearch_url, capsys):
    (program,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    with proxy(elasticsearch_url, as_elasticsearch) as address:
        exec(program.replace("http://localhost:9200", address), {})
    assert capsys.readouterr().out == "They will die\n"
