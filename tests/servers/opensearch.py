"""A real OpenSearch from conda-forge, and clean stores on it.

Set TEST_ELASTICSEARCH_URL to use a server that is running already, such as a real Elasticsearch.
Only the tests that stop their server then start one.
"""

import os
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.servers import process
from tocsin.config.elasticsearch import ElasticsearchSettings

VERSION = "3.5.0"


class OpenSearch(process.Server):
    """One node, at `url`, with everything that it writes in `folder`."""

    def __init__(self, folder):
        prefix = process.conda_package("opensearch", VERSION)
        home = prefix / "libexec/opensearch"
        (home / "plugins").mkdir(exist_ok=True)
        http_port, transport_port = process.free_ports(2)
        self.url = f"http://{process.LOOPBACK}:{http_port}"
        shutil.copytree(home / "config", folder / "config")
        (folder / "config/jvm.options").write_text("\n".join(_jvm_options(home)))
        (folder / "config/opensearch.yml").write_text(
            f"discovery.type: single-node\n"
            f"network.host: {process.LOOPBACK}\n"
            f"http.port: {http_port}\n"
            f"transport.port: {transport_port}\n"
            f"path.data: {folder}/data\n"
            f"path.logs: {folder}/logs\n"
            f"cluster.routing.allocation.disk.threshold_enabled: false\n"
        )
        user = {}
        if process.IS_ROOT:
            user = {"user": "nobody", "extra_groups": []}
            for path in [folder, *folder.rglob("*")]:
                shutil.chown(path, "nobody")
        super().__init__(
            "OpenSearch",
            [home / "bin/opensearch"],
            ready=lambda: process.answers(f"{self.url}/_cluster/health?wait_for_status=yellow"),
            log=folder / "output.log",
            env={
                "PATH": os.defpath,
                "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
                "OPENSEARCH_PATH_CONF": str(folder / "config"),
                "OPENSEARCH_TMPDIR": str(folder),
            },
            cwd=folder,
            **user,
        )


def _jvm_options(home):
    """The server's own options, less its heap, collector and files in the installation."""
    dropped = ("-Xms", "-Xmx", "G1", "gc.log", "logs/", "HeapDump")
    lines = (home / "config/jvm.options").read_text().splitlines()
    kept = [line for line in lines if not any(part in line for part in dropped)]
    return [*kept, "-Xms768m", "-Xmx768m", *process.JVM_OPTIONS]


@contextmanager
def running_opensearch():
    """Start a server with no data, and remove it afterwards."""
    # Not pytest's folder, which only its owner can enter.
    with (
        tempfile.TemporaryDirectory(prefix="opensearch-") as folder,
        OpenSearch(Path(folder)) as server,
    ):
        yield server


@contextmanager
def fresh_indices(url):
    """Yield settings with an index name of their own, and remove its indices afterwards."""
    settings = ElasticsearchSettings(url=url, index=f"test-{secrets.token_hex(4)}")
    yield settings
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        # Elasticsearch refuses to delete by wildcard.
        if names := client.get(f"/{settings.index}-*/_alias").json():
            client.delete(f"/{','.join(names)}").raise_for_status()
        client.delete(f"/_index_template/{settings.index}-*")


@pytest.fixture(scope="session")
def opensearch():
    """The server itself. A test that stops it must start it again."""
    with running_opensearch() as server:
        yield server


@pytest.fixture(scope="session")
def elasticsearch_url(request):
    return os.environ.get("TEST_ELASTICSEARCH_URL") or request.getfixturevalue("opensearch").url


@pytest.fixture(scope="session")
def _reused_indices(elasticsearch_url):
    with fresh_indices(elasticsearch_url) as settings:
        yield settings


@pytest.fixture
def elasticsearch_settings(_reused_indices, monkeypatch):
    """Settings for an empty store. Emptying indices is much quicker than making them."""
    indices = f"{_reused_indices.url}/{_reused_indices.index}-*"
    with httpx.Client(timeout=120, trust_env=False) as client:
        client.post(f"{indices}/_refresh").raise_for_status()
        everything = {"query": {"match_all": {}}}
        client.post(f"{indices}/_delete_by_query?refresh=true", json=everything).raise_for_status()
    use_elasticsearch(monkeypatch, _reused_indices)
    return _reused_indices


def use_elasticsearch(monkeypatch, settings):
    """Have the commands that a test runs use these indices."""
    monkeypatch.setenv("TOCSIN_ELASTICSEARCH__URL", settings.url)
    monkeypatch.setenv("TOCSIN_ELASTICSEARCH__INDEX", settings.index)


@pytest.fixture
def elasticsearch_store(elasticsearch_settings):
    """An empty store, which the `tocsin` fixture's commands use too."""
    from tocsin.storage.elasticsearch import ElasticsearchStore

    store = ElasticsearchStore(elasticsearch_settings)
    yield store
    store.close()
