"""Everything that Grafana needs, and the two ways of giving it: as files, or through its API."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from tocsin.config import Settings
from tocsin.config.elasticsearch import ElasticsearchSettings, GrafanaSettings
from tocsin.errors import ConfigError, UnavailableError, needs_extra

with needs_extra("grafana"):
    import niquests
    import yaml
    from grafana_client.api import GrafanaApi
    from grafana_client.client import GrafanaException
    from grafana_foundation_sdk.cog.encoder import JSONEncoder

    from tocsin.dashboards.grafana.boards import dashboards
    from tocsin.dashboards.grafana.queries import Index, Sources
    from tocsin.dashboards.grafana.rules import rules
    from tocsin.storage.elasticsearch.connection import Json

TIMEOUT_SECONDS = 30

_API_ONLY = ("folderUID", "orgID", "ruleGroup")


@dataclass(frozen=True)
class Bundle:
    """The parts, each in the shape that Grafana's API takes."""

    uid: str
    folder: str
    data_sources: list[Json]
    dashboards: list[Json]
    rules: list[Json]


def bundle_for(settings: Settings, *, with_secrets: bool) -> Bundle:
    """Make the parts. Without secrets they name variables, which Grafana reads from its own."""
    store, grafana, page = settings.elasticsearch, settings.grafana, settings.web.address
    if not (url := grafana.elasticsearch_url or store.url):
        raise ConfigError("Grafana reads the Elasticsearch store: set elasticsearch.url.")
    sources = Sources(store.index, has_prometheus=bool(grafana.prometheus_url))
    data_sources = [
        _elasticsearch(index, url, store, with_secrets)
        for index in (sources.posts, sources.results)
    ]
    if grafana.prometheus_url:
        data_sources.append(_data_source(sources.metrics, grafana.prometheus_url))
    return Bundle(
        uid=store.index,
        folder="Tocsin" if store.index == "tocsin" else f"Tocsin ({store.index})",
        data_sources=data_sources,
        dashboards=[_built(one) for one in dashboards(sources, page, settings.themes)],
        rules=[_built(one) for one in rules(sources, page)],
    )


def write(bundle: Bundle, folder: Path, mounted_at: str) -> list[Path]:
    """Write provisioning files into a folder that Grafana will find at `mounted_at`."""
    provider = {
        "name": bundle.uid,
        "folder": bundle.folder,
        "folderUid": bundle.uid,
        "type": "file",
        "options": {"path": str(PurePosixPath(mounted_at, "dashboards", bundle.uid))},
    }
    group = {
        "orgId": 1,
        "name": bundle.uid,
        "folder": bundle.folder,
        "interval": "1m",
        "rules": [
            {name: one[name] for name in one if name not in _API_ONLY} for one in bundle.rules
        ],
    }
    lists = {
        "datasources": {"datasources": bundle.data_sources},
        "dashboards": {"providers": [provider]},
        "alerting": {"groups": [group]},
    }
    files = {
        folder / kind / f"{bundle.uid}.yaml": yaml.safe_dump({"apiVersion": 1, **content})
        for kind, content in lists.items()
    }
    for one in bundle.dashboards:
        files[folder / "dashboards" / bundle.uid / f"{one['uid']}.json"] = json.dumps(one, indent=2)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return list(files)


def push(bundle: Bundle, settings: GrafanaSettings) -> None:
    """Create or update every part on a Grafana server."""
    if not (settings.url and settings.token):
        raise ConfigError("To push, set grafana.url and TOCSIN_GRAFANA__TOKEN.")
    url, server = urlsplit(settings.url), f"Grafana at {settings.url}"
    api = GrafanaApi(
        settings.token.get_secret_value(),
        protocol=url.scheme,
        host=url.netloc,
        url_path_prefix=f"{url.path}/".lstrip("/"),
        verify=str(settings.ca_file) if settings.ca_file else True,
        timeout=TIMEOUT_SECONDS,
    )
    try:
        _push(bundle, api)
    except GrafanaException as error:
        if error.status_code in (401, 403):
            raise ConfigError(
                f"{server} refused the token: set TOCSIN_GRAFANA__TOKEN to that of a service "
                "account with the Admin role."
            ) from error
        raise ConfigError(f"{server} refused a request ({error.message[:300]}).") from error
    except niquests.exceptions.SSLError as error:
        raise ConfigError(
            f"TLS with {server} failed: check the address, and that grafana.ca_file names the "
            "authority that signed its certificate."
        ) from error
    except niquests.RequestException as error:
        raise UnavailableError(f"{server} does not answer: check that it is running.") from error
    finally:
        api.client.s.close()


def _push(bundle: Bundle, api: Any) -> None:
    if not _exists(api.folder.get_folder, bundle.uid):
        api.folder.create_folder(bundle.folder, bundle.uid)
    for source in bundle.data_sources:
        if _exists(api.datasource.get_datasource_by_uid, source["uid"]):
            api.datasource.update_datasource_by_uid(source["uid"], source)
        else:
            api.datasource.create_datasource(source)
    for one in bundle.dashboards:
        api.dashboard.update_dashboard(
            {"dashboard": one, "folderUid": bundle.uid, "overwrite": True}
        )
    alerting = api.alertingprovisioning
    for rule in bundle.rules:
        if _exists(alerting.get_alertrule, rule["uid"]):
            alerting.update_alertrule(rule["uid"], rule)
        else:
            alerting.create_alertrule(rule)


def _exists(get: Callable[[str], object], uid: str) -> bool:
    try:
        found = get(uid)
    except GrafanaException as error:
        if error.status_code == 404:
            return False
        raise
    if not isinstance(found, dict):  # Such as a proxy's login page, which must be sent no secret.
        raise ConfigError("What answers at grafana.url is not Grafana's API: check the address.")
    return True


def _data_source(ref: Any, url: str) -> Json:
    return {"uid": ref.uid, "name": ref.uid, "type": ref.type_val, "access": "proxy", "url": url}


def _elasticsearch(
    index: Index, url: str, store: ElasticsearchSettings, with_secrets: bool
) -> Json:
    def secret(name: str, value: SecretStr) -> str:
        variable = f"${{TOCSIN_ELASTICSEARCH__{name}}}"
        return value.get_secret_value() if with_secrets else variable

    source = _data_source(index.ref, url)
    plain: Json = {"index": index.alias, "timeField": index.time_field}
    secure = {}
    if store.api_key:
        plain["httpHeaderName1"] = "Authorization"
        secure["httpHeaderValue1"] = f"ApiKey {secret('API_KEY', store.api_key)}"
    if store.password:
        source |= {"basicAuth": True, "basicAuthUser": store.username}
        secure["basicAuthPassword"] = secret("PASSWORD", store.password)
    if store.ca_file:
        plain["tlsAuthWithCACert"] = True
        secure["tlsCACert"] = store.ca_file.read_text("ascii", "ignore")
    return source | {"jsonData": plain, "secureJsonData": secure}


def _built(builder: Any) -> Json:
    built: Json = json.loads(JSONEncoder().encode(builder.build()))
    return built
