"""`tocsin trends`, `narratives`, `targets` and `survival`."""

import typer

app = typer.Typer()


def duties(parts):
    return []
