"""Where posts are kept: one protocol, with SQLite and Elasticsearch behind it."""
