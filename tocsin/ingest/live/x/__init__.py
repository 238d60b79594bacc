"""Listening to X. This package needs the `x` extra."""

from tocsin.ingest.live.x.source import X

__all__ = ["X"]
