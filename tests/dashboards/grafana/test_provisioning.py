"""The files and the push. No Grafana runs here: its schemas and a stand-in judge them."""

import json
from pathlib import Path

import httpx
import jsonschema
import pytest
import trustme
import yaml

from tests.servers.process import free_ports
from tests.servers.proxy import serving

SCHEMAS = Path(__file__).parents[4] / "shared/reference/grafana-schemas"


def validate(value, schema_name, root=None):
    if not SCHEMAS.exists():
        pytest.skip("Grafana's schemas are not beside the repository.")
    # As published, the branches of oneOf overlap, so that no valid target passes.
    text = (SCHEMAS / f"{schema_name}.jsonschema.json").read_text().replace('"oneOf"', '"anyOf"')
    schema = json.loads(text) | ({"$ref": f"#/definitions/{root}"} if root else {})
    if schema_name == "dashboard":  # Two values that may be anything are published as objects.
        schema["definitions"]["MatcherConfig"]["properties"]["options"] = {}
        schema["definitions"]["DynamicConfigValue"]["properties"]["value"] = {}
    jsonschema.Draft7Validator(schema).validate(value)


def test_every_part_fits_grafanas_schemas(bundle):
    targets = [step["model"] for rule in bundle.rules for step in rule["data"]]
    for rule in bundle.rules:
        validate(rule, "alerting", "Rule")
    for board in bundle.dashboards:
        validate(board, "dashboard")
        targets += [target for panel in board["panels"] for target in panel["targets"]]
    schemas = {"elasticsearch": "elasticsearch", "__expr__": "expr"}
    known = {source["uid"] for source in bundle.data_sources} | {"__expr__"}
    for target in targets:
        assert target["datasource"]["uid"] in known
        if name := schemas.get(target["datasource"]["type"]):
            validate(target, name)


def test_panels_fit_the_grid_and_do_not_overlap(bundle):
    for board in bundle.dashboards:
        cells = [
            (x, y)
            for place in (panel["gridPos"] for panel in board["panels"])
            for x in range(place["x"], place["x"] + place["w"])
            for y in range(place["y"], place["y"] + place["h"])
        ]
        assert len(cells) == len(set(cells))
        assert max(cells)[0] == 23


@pytest.fixture
def _login(monkeypatch):
    for name, value in {
        "URL": "https://127.0.0.1:1",
        "USERNAME": "u",
        "PASSWORD": "hunter2",
    }.items():
        monkeypatch.setenv(f"TOCSIN_ELASTICSEARCH__{name}", value)
    monkeypatch.setenv("TOCSIN_GRAFANA__TOKEN", "token")


@pytest.mark.usefixtures("_login")
def test_the_files_are_the_same_each_time_and_hold_no_secret(tocsin):
    def written():
        tocsin("grafana", "--out", "out")
        return {str(path): path.read_text() for path in Path("out").rglob("*.*")}

    files = written()
    assert written() == files
    assert "hunter2" not in str(files)
    (posts, _) = yaml.safe_load(files["out/datasources/tocsin.yaml"])["datasources"]
    assert posts["secureJsonData"] == {"basicAuthPassword": "${TOCSIN_ELASTICSEARCH__PASSWORD}"}
    (provider,) = yaml.safe_load(files["out/dashboards/tocsin.yaml"])["providers"]
    folder = provider["options"]["path"].replace("/etc/grafana/provisioning", "out")
    assert len([name for name in files if name.startswith(f"{folder}/")]) == 5
    (group,) = yaml.safe_load(files["out/alerting/tocsin.yaml"])["groups"]
    assert (group["folder"], len(group["rules"])) == (provider["folder"], 2)


class StandIn:
    """Keeps what it is sent under /sub/api, and like Grafana refuses to create anything twice."""

    def __init__(self):
        self.kept = {}

    def __call__(self, request):
        if request.headers.get("authorization") != "Bearer token":
            return httpx.Response(401, json={"message": "Invalid API key"})
        assert request.url.path.startswith("/sub/api/")
        path = request.url.path.removeprefix("/sub/api/").replace("/uid/", "/")
        body = json.loads(request.content or "{}")
        folder = body.get("folderUid") or body.get("folderUID")
        if folder and f"folders/{folder}" not in self.kept:
            return httpx.Response(400, json={"message": "folder not found"})
        if request.method == "POST":
            path = f"{path}/{body.get('dashboard', body)['uid']}"
            if path in self.kept and not body.get("overwrite"):
                return httpx.Response(409, json={"message": "already exists"})
        elif path not in self.kept:
            return httpx.Response(404, json={"message": "not found"})
        self.kept[path] = body or self.kept[path]
        return httpx.Response(200, json=self.kept[path])


@pytest.mark.usefixtures("_login")
def test_pushing_again_updates_and_adds_nothing(tocsin, monkeypatch):
    grafana, authority = StandIn(), trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    with serving(grafana, authority) as url:
        monkeypatch.setenv("TOCSIN_GRAFANA__URL", f"{url}/sub")
        assert "grafana.ca_file" in tocsin("grafana", "--push", exits=1).stderr
        for part in ("GRAFANA", "ELASTICSEARCH"):
            monkeypatch.setenv(f"TOCSIN_{part}__CA_FILE", "ca.pem")
        tocsin("grafana", "--push")
        first = set(grafana.kept)
        monkeypatch.setenv("TOCSIN_ELASTICSEARCH__PASSWORD", "changed")
        tocsin("grafana", "--push")
    assert set(grafana.kept) == first
    assert len(first) == 1 + 2 + 5 + 2
    assert grafana.kept["datasources/tocsin-posts"]["secureJsonData"] == {
        "basicAuthPassword": "changed",
        "tlsCACert": Path("ca.pem").read_text(),
    }


@pytest.mark.usefixtures("_login")
@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (httpx.Response(403, json={"message": "Forbidden"}), "Admin role"),
        (httpx.Response(200, html="<p>Log in"), "not Grafana's API"),
        (None, "check that it is running"),
    ],
)
def test_a_push_that_fails_says_why(tocsin, monkeypatch, response, advice):
    with serving(lambda _: response) as url:
        nowhere = f"http://127.0.0.1:{free_ports(1)[0]}"
        monkeypatch.setenv("TOCSIN_GRAFANA__URL", url if response else nowhere)
        assert advice in tocsin("grafana", "--push", exits=1).stderr


def test_the_command_says_what_it_lacks(tocsin):
    assert "--out" in tocsin("grafana", exits=1).stderr
    assert "elasticsearch.url" in tocsin("grafana", "--out", "out", exits=1).stderr
