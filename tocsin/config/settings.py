"""The whole of the settings, and how they are read."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from tocsin.config.alerts import AlertSettings
from tocsin.config.cluster import KafkaSettings, MetricsSettings, TritonSettings
from tocsin.config.elasticsearch import ElasticsearchSettings, GrafanaSettings
from tocsin.config.narratives import NarrativeSettings, OwnThemes
from tocsin.config.section import Duration
from tocsin.config.sources import SourceSettings
from tocsin.config.web import WebSettings
from tocsin.errors import ConfigError

DEFAULT_FILE = Path("tocsin.toml")
PREFIX = "TOCSIN_"
FILE_VARIABLE = f"{PREFIX}CONFIG"


class Settings(BaseSettings):
    """Everything that can be set."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
    )

    data: Path = Field(default_factory=lambda: user_data_path("tocsin"))
    """The folder of the embedded store. In a settings file, it is relative to that file."""
    terms: tuple[str, ...] = ()
    """The hashtags, words and phrases to watch for. One that starts with - excludes."""
    model: str = "compact"
    """compact, roberta, or a folder made by tocsin train."""
    retention: Duration | None = None
    """Drop the text of posts older than this, and keep their counts. Unset: nothing expires."""
    pseudonym_key: SecretStr | None = Field(default=None, min_length=16)
    """The secret that authors' pseudonyms are made with. Unset: one is kept beside the store."""

    sources: SourceSettings = SourceSettings()
    alerts: AlertSettings = AlertSettings()
    narratives: NarrativeSettings = NarrativeSettings()
    themes: OwnThemes = {}
    web: WebSettings = WebSettings()
    kafka: KafkaSettings = KafkaSettings()
    triton: TritonSettings = TritonSettings()
    metrics: MetricsSettings = MetricsSettings()
    elasticsearch: ElasticsearchSettings = ElasticsearchSettings()
    grafana: GrafanaSettings = GrafanaSettings()

    @field_validator("data")
    @classmethod
    def _expand_home(cls, folder: Path) -> Path:
        return folder.expanduser()


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """Read the settings. A flag that is None was not given; a table's flags come as a dict."""
    for variable in os.environ:
        name = variable.upper().removeprefix(PREFIX).partition("__")[0].lower()
        if variable.upper().startswith(PREFIX) and name not in (*Settings.model_fields, "config"):
            raise ConfigError(f"The variable {variable} is not a setting: see tocsin init.")
    named = file or os.environ.get(FILE_VARIABLE)
    path = Path(named) if named else DEFAULT_FILE
    written = _read(path) if named or path.exists() else {}
    if isinstance(data := written.get("data"), str):
        written["data"] = path.parent / Path(data).expanduser()
    try:
        settings = Settings(**overlaid(written, EnvSettingsSource(Settings)(), flags))
    except SettingsError as error:
        raise ConfigError(f"{error}: write a list or a table as JSON.") from error
    except ValidationError as error:
        raise ConfigError(
            " ".join(map(_sentence, error.errors()))
        ) from None  # It may hold secrets.
    if place := next(_secrets_written(settings, written), None):
        variable = variable_for(place)
        raise ConfigError(f"{'.'.join(place)} is a secret: take it out of {path}, set {variable}.")
    return settings


def variable_for(place: Sequence[str]) -> str:
    """Return the environment variable for a setting, given as its tables and then its name."""
    return PREFIX + "__".join(place).upper()


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise ConfigError(f"{path} is not UTF-8 TOML: {error}.") from error


def overlaid(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge tables at any depth, each over those before it. None changes nothing."""
    result: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if isinstance(value, dict) and isinstance(result.get(name, {}), dict):
                result[name] = overlaid(result.get(name, {}), value)
            elif value is not None:
                result[name] = value
    return result


def _sentence(problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"There is no setting {name}: see tocsin init."
    return f"The setting {name} is wrong: {problem['msg'].removeprefix('Value error, ')}."


def _secrets_written(section: BaseModel, table: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    for name, written in table.items():
        value = getattr(section, name, None)
        if isinstance(value, BaseModel):
            yield from ((name, *place) for place in _secrets_written(value, written))
        elif isinstance(value, SecretStr):
            yield (name,)
