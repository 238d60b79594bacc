"""`tocsin grafana`."""

import typer

app = typer.Typer()


def duties(parts):
    return []
