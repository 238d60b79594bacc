"""The entry point: gathers the commands, and turns an error into a sentence."""

import logging
import os
import signal
import sys
from typing import Annotated

import typer

from tocsin.cli import (
    alerts,
    analyses,
    cluster,
    demo,
    doctor,
    grafana,
    models,
    posts,
    replay,
    serve,
    setup,
    watch,
)
from tocsin.cli.output import plain, say
from tocsin.errors import TocsinError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (
    demo,
    watch,
    replay,
    serve,
    posts,
    analyses,
    alerts,
    models,
    setup,
    doctor,
    cluster,
    grafana,
):
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tocsin {version('tocsin')}")
        raise typer.Exit


@app.callback()
def _tocsin(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Marks the propaganda techniques in social-media posts, and rings when one of them surges."""


class _LogToTerminal(logging.Handler):
    """Looks standard error up for each line, since a progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(*map(plain, self.format(record).split("\n")), sep="\n", file=sys.stderr)


def main() -> None:
    """Run the command line."""
    logger = logging.getLogger("tocsin")
    logger.addHandler(_LogToTerminal())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # A model's thread leaves the interpreter for each post; let it back in without a long wait.
    sys.setswitchinterval(0.0005)
    # BLAS would start a spinning thread a core, for sums too small to share out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has it ignored.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        app()
    except TocsinError as error:
        say(str(error))
        sys.exit(1)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
        sys.exit(1)
