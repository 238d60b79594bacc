"""The cluster's processes."""

import typer

app = typer.Typer()
