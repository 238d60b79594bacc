"""All the commands, gathered under `tocsin`."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tocsin.cli import (
    alerts,
    analyses,
    cluster,
    demo,
    doctor,
    grafana,
    models,
    posts,
    replay,
    serve,
    setup,
    watch,
)


class _Overview(TyperGroup):
    """Lists the commands in plain text: Rich takes longer to load than all the rest."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        self.format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, one.help or "") for name, one in self.commands.items()])


app = typer.Typer(
    cls=_Overview, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for group in (
    *(demo, watch, replay, serve, posts, analyses, alerts),
    *(models, setup, doctor, cluster, grafana),
):
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tocsin {version('tocsin')}")
        raise typer.Exit


@app.callback()
def _tocsin(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Marks the propaganda techniques in social-media posts, and rings when one of them surges."""
