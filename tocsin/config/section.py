"""What every part of the settings has in common."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", re.IGNORECASE)


class Section(BaseModel):
    """A table in `tocsin.toml`. The docstring under a field is its help text."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


def duration_of(text: str) -> timedelta | None:
    """Read a duration such as `90m`, `12h` or `7d`; None if the text is not one."""
    match = _DURATION.fullmatch(text.strip())
    return timedelta(**{_UNITS[match[2].lower()]: float(match[1])}) if match else None


def duration_text(duration: timedelta) -> str:
    """Write a duration as `duration_of` reads it, in the largest unit up to days that fits."""
    for unit in "dhm":
        whole, rest = divmod(duration, timedelta(**{_UNITS[unit]: 1}))
        if not rest:
            return f"{whole}{unit}"
    return f"{duration.total_seconds():g}s"


def _duration(value: object) -> timedelta:
    duration = value if isinstance(value, timedelta) else duration_of(str(value))
    if duration is None:
        raise ValueError(f"{value!r} is not a duration such as '90m', '12h' or '7d'")
    return duration


Duration = Annotated[
    timedelta, BeforeValidator(_duration), Field(gt=timedelta(0), le=timedelta(days=36_500))
]


def _token(secret: SecretStr) -> SecretStr:
    token = secret.get_secret_value().strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("a token has no spaces or accents, so copy it again")
    return SecretStr(token)


Token = Annotated[SecretStr, AfterValidator(_token)]
"""A secret that is sent in a header."""
