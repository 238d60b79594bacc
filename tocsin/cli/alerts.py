"""`tocsin alerts`."""

import typer

app = typer.Typer()


def duties(parts, *, notify):
    return []
