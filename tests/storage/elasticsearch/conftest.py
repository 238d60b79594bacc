from contextlib import ExitStack, closing

import pytest

from tests.servers.proxy import proxy
from tocsin.storage.elasticsearch import ElasticsearchStore


@pytest.fixture
def connect(elasticsearch_settings):
    """Open another store on the same indices, as another process would, perhaps by a proxy."""
    with ExitStack() as stack:

        def open_store(intervene=None, authority=None, **changes):
            settings = elasticsearch_settings.model_dump() | changes
            if intervene:
                settings["url"] = stack.enter_context(proxy(settings["url"], intervene, authority))
            store = ElasticsearchStore(type(elasticsearch_settings)(**settings))
            return stack.enter_context(closing(store))

        yield open_store
