"""`tocsin replay`, `classify` and `rejects`."""

import typer

app = typer.Typer()
