"""`tocsin serve` and `report`."""

import typer

app = typer.Typer()
