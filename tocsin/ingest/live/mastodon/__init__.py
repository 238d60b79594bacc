"""Listening to a Mastodon server."""

from tocsin.ingest.live.mastodon.source import Mastodon

__all__ = ["Mastodon"]
