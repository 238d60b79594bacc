"""`tocsin search`, `export` and `forget`."""

import typer

app = typer.Typer()
