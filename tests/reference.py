"""Writes docs/reference.md from the commands' and the settings' own help. Run it by `make docs`."""

from pathlib import Path

from typer.main import get_command

from tocsin.cli.commands import app
from tocsin.config.template import template

PAGE = Path(__file__).parents[1] / "docs/reference.md"

_TEXT = """\
# Reference

`make docs` writes this page from the code.

## Commands

`tocsin COMMAND --help` explains a command's arguments and flags.

| Command | Does |
|---|---|
{commands}

## Settings

This is the file that `tocsin init` writes, less its starter [themes](analyses.md).
[Getting started](getting-started.md#settings) says where settings are read from.

```toml
{settings}
```
"""


def commands(group=None, path="tocsin"):
    """Yield each command with the words that call it."""
    for name, one in (group or get_command(app)).commands.items():
        if hasattr(one, "commands"):
            yield from commands(one, f"{path} {name}")
        else:
            yield f"{path} {name}", one


def reference():
    rows = (f"| `{name}` | {one.get_short_help_str(500)} |" for name, one in sorted(commands()))
    settings = template(()).partition("\n[themes.")[0]
    return _TEXT.format(commands="\n".join(rows), settings=settings.strip())


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
