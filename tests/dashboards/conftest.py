import pytest
from fastapi.testclient import TestClient

from tests.dashboards.furnishing import furnish
from tocsin.config import Settings
from tocsin.dashboards.app import create_app
from tocsin.dashboards.desk import Accuracy, Desk
from tocsin.inference.language import language_of


@pytest.fixture
def client_for(analyser):
    """Return a client for the app over a store. It calls the app directly, through no socket."""

    def make(store, **web):
        desk = Desk(
            store=store,
            settings=Settings(web=web),
            analyser=analyser,
            language_of=language_of,
            models={"en": "test@1"},
            accuracy={"en": {"doubt": Accuracy(0.63, 0.5, 199, True)}},
        )
        return TestClient(create_app(desk), "http://127.0.0.1:8650")

    return make


@pytest.fixture
def client(client_for, store):
    return client_for(furnish(store))
