"""The commented `tocsin.toml` that `tocsin init` writes, made from the settings' own help."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from tocsin.config.narratives import STARTER_THEMES
from tocsin.config.section import duration_text
from tocsin.config.settings import Settings, variable_for

_HEADING = """\
# Tocsin's settings. A line with one # shows a default: remove the # to change it.
# A variable such as TOCSIN_WEB__PORT overrides this file, and a flag overrides both."""


def template(terms: Sequence[str]) -> str:
    """Return a settings file with these terms and the starter themes, and the rest explained."""
    lines = [_HEADING, *_table(Settings, (), {"terms": terms} if terms else {})]
    for name, theme in STARTER_THEMES.items():
        lines += ["", f"[themes.{name}]"]
        given = theme.model_dump(exclude_defaults=True)
        lines += [f"{key} = {_value(value)}" for key, value in given.items()]
    return "\n".join(lines) + "\n"


def _table(model: type[BaseModel], place: tuple[str, ...], given: dict[str, Any]) -> Iterator[str]:
    tables = {name: _model_in(field) for name, field in model.model_fields.items()}
    for name, field in model.model_fields.items():
        if tables[name]:
            continue
        yield from ("", *_help(field))
        if name in given:
            yield f"{name} = {_value(given[name])}"
        elif SecretStr in _types_in(field.annotation):
            yield f"## A secret: set {variable_for((*place, name))} in the environment."
        else:
            unset = field.is_required() or field.default_factory or field.default is None
            yield f"# {name} = {'…' if unset else _value(field.default)}"
    for name, table in tables.items():
        if table:
            field, path = model.model_fields[name], ".".join((*place, name))
            many: dict[Any, str] = {dict: f"# [{path}.NAME]", tuple: f"# [[{path}]]"}
            yield from ("", *_help(field), many.get(get_origin(field.annotation), f"[{path}]"))
            yield from _table(table, (*place, name), {})


def _types_in(annotation: Any) -> list[Any]:
    return [annotation, *(one for part in get_args(annotation) for one in _types_in(part))]


def _model_in(field: FieldInfo) -> type[BaseModel] | None:
    """Return the kind of table that a field holds one or more of, if it is not a plain value."""
    kinds = (kind for kind in _types_in(field.annotation) if isinstance(kind, type))
    return next((kind for kind in kinds if issubclass(kind, BaseModel)), None)


def _help(field: FieldInfo) -> list[str]:
    return textwrap.wrap(
        field.description or "", 100, initial_indent="## ", subsequent_indent="## "
    )


def _value(value: Any) -> str:
    plain = duration_text(value) if isinstance(value, timedelta) else to_jsonable_python(value)
    return json.dumps(plain, ensure_ascii=False)
