"""Errors that reach the user. Each message says what failed, where, and what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager


class TocsinError(Exception):
    """The root of every error that Tocsin raises on purpose."""


class ConfigError(TocsinError):
    """A setting, flag or term is wrong."""


class InputError(TocsinError):
    """A file or a record in it cannot be read."""


class SourceError(TocsinError):
    """A live source failed in a way that trying again will not mend."""


class ModelError(TocsinError):
    """A model cannot be found, loaded or trained."""


class StoreError(TocsinError):
    """The store cannot be opened, read or written."""


class UnavailableError(TocsinError):
    """A part is down or overloaded for now; the same call may succeed later."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"This needs the '{extra}' extra ({error.name} is missing): "
            f"run pip install '.[{extra}]' in Tocsin's folder."
        ) from error
