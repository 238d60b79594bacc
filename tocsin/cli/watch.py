"""`tocsin watch`."""

import typer

app = typer.Typer()
