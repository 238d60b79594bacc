"""`tocsin init`."""

import typer

app = typer.Typer()
