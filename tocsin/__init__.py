"""Tocsin marks the propaganda techniques in social-media posts, and rings when one surges."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tocsin.records import Analyser, Analysis
    from tocsin.storage.store import Store

__all__ = ["analyse", "open_store"]


def analyse(
    texts: Iterable[str], *, model: str | None = None, lang: str | None = None
) -> "list[Analysis | None]":
    """Analyse texts; None for one in a language that no model covers. Languages are detected."""
    from tocsin.inference.language import language_of

    if isinstance(texts, str):
        raise TypeError("analyse takes a list of texts: write analyse([text]).")
    texts = list(texts)
    return _analyser(model).analyse(texts, [language_of(text, lang) for text in texts])


def open_store(data: str | Path | None = None) -> "Store":
    """Open the store that the settings name, or the embedded one in another folder."""
    from tocsin.cli.wiring import Parts
    from tocsin.config import load_settings

    return Parts(load_settings(data=data), create=False).store


@cache
def _analyser(model: str | None) -> "Analyser":
    from tocsin.cli.wiring import Parts
    from tocsin.config import load_settings

    return Parts(load_settings()).with_flags(model=model).analyser
