"""`tocsin init`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.output import replacing, say
from tocsin.errors import ConfigError

app = typer.Typer()


@app.command()
def init(
    terms: Annotated[list[str] | None, typer.Argument(help="Terms to watch for.")] = None,
    file: Annotated[Path, typer.Option("--config", help="Where to write.")] = Path("tocsin.toml"),
) -> None:
    """Write a settings file that explains every setting, with starter themes."""
    from tocsin.config.template import template
    from tocsin.ingest.terms import Terms

    Terms(terms or ())  # Refuse a wrong term now, and not when it is first watched for.
    if file.exists():
        raise ConfigError(f"{file} is there already: move it away, or use --config.")
    with replacing(file) as written:
        written.write(template(terms or []).encode())
    say(f"Wrote {file}.")
