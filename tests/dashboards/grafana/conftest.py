import pytest

from tocsin.config import Settings
from tocsin.dashboards.grafana.provisioning import bundle_for


@pytest.fixture(scope="module")
def bundle():
    """Every part, for servers that are never asked."""
    settings = Settings(
        elasticsearch={"url": "http://127.0.0.1:1"},
        grafana={"prometheus_url": "http://127.0.0.1:2"},
    )
    return bundle_for(settings, with_secrets=False)
