"""Flags that many commands share, and the way that a command takes a whole group of them."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tocsin.cli.wiring import Parts

if TYPE_CHECKING:
    from tocsin.storage.store import Query

Command = Callable[..., None]

AsJson = Annotated[bool, Option("--json", help="Print JSON Lines instead of a table.")]
ModelName = Annotated[
    str | None, Option("--model", help="compact, roberta, or a folder made by tocsin train.")
]


def takes(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the flags of each function, and pass it what the function makes of them.

    A function may in turn take what an earlier one made, by its name.
    """

    def decorate(command: Command) -> Command:
        wanted = {name: inspect.signature(make).parameters for name, make in groups.items()}
        own = inspect.signature(command).parameters
        flags = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameters in (own, *wanted.values())
            for parameter in parameters.values()
            if parameter.name not in groups
        ]

        @wraps(command)
        def run(**given: Any) -> None:
            for name, make in groups.items():
                given[name] = make(**{parameter: given[parameter] for parameter in wanted[name]})
            command(**{parameter: given[parameter] for parameter in own})

        run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
        run.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return run

    return decorate


def _setting(help_: str) -> Any:
    return Option(help=help_, rich_help_panel="Settings")


_Data = Annotated[Path | None, _setting("The folder of the embedded store.")]
_Config = Annotated[Path | None, _setting("The settings file; tocsin.toml by default.")]


def parts_from(data: _Data = None, config: _Config = None) -> Parts:
    """Read the settings."""
    from tocsin.config import load_settings

    return Parts(load_settings(config, data=data))


def existing_parts_from(data: _Data = None, config: _Config = None) -> Parts:
    """Read the settings, for a command that works on a store and must not make an empty one."""
    return Parts(parts_from(data, config).settings, create=False)


def _filter(help_: str) -> Any:
    return Option(help=help_, rich_help_panel="Filters")


def query_from(
    parts: Parts,
    since: Annotated[str | None, _filter("From this ISO time, or the data's last 12h, 7d…")] = None,
    until: Annotated[str | None, _filter("Before this time.")] = None,
    technique: Annotated[list[str] | None, _filter("With this technique; repeat for any.")] = None,
    theme: Annotated[list[str] | None, _filter("With this theme.")] = None,
    stance: Annotated[list[str] | None, _filter("supports, opposes or neutral.")] = None,
    lang: Annotated[list[str] | None, _filter("In this language, such as en.")] = None,
    platform: Annotated[list[str] | None, _filter("From this platform.")] = None,
    term: Annotated[list[str] | None, _filter("Collected under this term.")] = None,
    hashtag: Annotated[list[str] | None, _filter("With this hashtag.")] = None,
    narrative: Annotated[list[str] | None, _filter("In the narrative with this id.")] = None,
    words: Annotated[str, _filter('With all these words or "phrases".')] = "",
) -> "Query":
    """Read the filters."""
    from tocsin.analysis.filters import query_of
    from tocsin.storage.entries import Field

    if theme:
        from tocsin.cli.analyses import apply_themes

        apply_themes(parts)
    having = {
        Field.TECHNIQUE: technique,
        Field.THEME: theme,
        Field.STANCE: stance,
        Field.LANG: lang,
        Field.PLATFORM: platform,
        Field.TERM: term,
        Field.HASHTAG: hashtag,
        Field.NARRATIVE: narrative,
    }
    return query_of(
        parts.store, having, since=since, until=until, words=words, themes=parts.settings.themes
    )
