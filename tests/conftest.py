import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from tocsin.inference.analyser import LocalAnalyser
from tocsin.storage.sqlite import SqliteStore

pytest_plugins = ["tests.servers.opensearch"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_settings(tmp_path, monkeypatch):
    """Keep every test from the developer's settings and store, and from the public hosts."""
    for name in os.environ:
        if name.startswith("TOCSIN_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TOCSIN_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("TOCSIN_SOURCES__BLUESKY__HOSTS", '["ws://127.0.0.1:9/subscribe"]')
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store(tmp_path):
    """The embedded store that the `tocsin` fixture's commands use too."""
    store = SqliteStore(tmp_path / "data")
    yield store
    store.close()


@pytest.fixture(params=["store", pytest.param("elasticsearch_store", marks=pytest.mark.cluster)])
def any_store(request):
    """Each implementation of `Store` in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def analyser():
    return LocalAnalyser()


@pytest.fixture
def tocsin():
    """Run the command as a user would, perhaps `under` another, such as one that sets a limit.

    It must exit as expected and never show a traceback.
    """

    def run(*arguments, exits=0, stdin=None, under=()):
        command = [*under, sys.executable, "-m", "tocsin", *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == exits, result.stderr
        return result

    return run
