"""The cluster's store: Elasticsearch or OpenSearch, through requests that both document."""

from tocsin.storage.elasticsearch.store import ElasticsearchStore

__all__ = ["ElasticsearchStore"]
