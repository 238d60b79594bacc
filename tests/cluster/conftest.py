import pytest

from tests.cluster.rig import Rig
from tests.servers.kafka import Broker, environment_of
from tests.servers.triton import Triton


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="package")
def triton(tmp_path_factory):
    with Triton(tmp_path_factory.mktemp("triton")) as server:
        yield server


@pytest.fixture
def make_rig(broker, triton, tmp_path, monkeypatch):
    """Make a rig round a store, with the `tocsin` fixture's commands set to use it too."""

    def make(store, **kafka):
        broker.start(), triton.start()  # A test that failed may have left one stopped.
        settings = broker.settings(**kafka)
        variables = environment_of(settings) | {"TOCSIN_TRITON__ADDRESS": triton.settings.address}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Rig(tmp_path, settings, store)

    return make


@pytest.fixture
def rig(make_rig, store):
    """A cluster that stores in SQLite, which is quicker to set up."""
    with make_rig(store) as rig:
        yield rig
