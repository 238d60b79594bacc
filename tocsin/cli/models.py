"""`tocsin train` and `evaluate`."""

import typer

app = typer.Typer()
