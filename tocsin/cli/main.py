"""The entry point: sets the process up, and turns an error or Ctrl-C into a sentence."""

import errno
import gc
import io
import logging
import os
import signal
import sys
from contextlib import suppress

from tocsin.cli.output import plain, say
from tocsin.errors import TocsinError

INTERRUPTED = 130

_ADVICE: dict[int | None, str] = {
    errno.ENOSPC: ": free some space and run again",
    errno.EROFS: ": choose a place that can be written",
    errno.EACCES: ": fix its permissions, or choose another place",
}


class _LogToTerminal(logging.Handler):
    """Looks standard error up for each line, since a progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(*map(plain, self.format(record).split("\n")), sep="\n", file=sys.stderr)


def main() -> None:
    """Run the command line."""
    try:
        _set_up()
        from tocsin.cli.commands import app

        app()
    except BaseException as error:
        # Threads finish their work before the process ends. A further Ctrl-C need not wait.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if "torch" not in sys.modules:  # Training's libraries report what is left uncollected.
            gc.freeze()  # Or the way out would collect, several times, what is about to go anyway.
        if isinstance(error, TocsinError | OSError):
            say(_sentence(error))
            sys.unraisablehook = lambda _: None  # A full disk fails each open file again.
            with suppress(OSError):
                sys.stdout.close()
            sys.exit(1)
        if isinstance(error, UnicodeEncodeError) and (garbled := _garbled_arguments()):
            sys.exit(f"{garbled[0]!r} is garbled: set the terminal or script to UTF-8.")
        if _by_interruption(error):
            say("Stopped. Whatever was already saved is kept.")
            sys.exit(INTERRUPTED)
        raise


def _set_up() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has it ignored.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Redirected on Windows, it is a code page.
    logger = logging.getLogger("tocsin")
    logger.addHandler(_LogToTerminal())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # A model's thread leaves the interpreter for each post; let it back in without a long wait.
    sys.setswitchinterval(0.0005)
    # Imports and batches make many objects and few cycles.
    gc.set_threshold(20_000)
    # BLAS would start a spinning thread a core, for sums too small to share out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # pydantic would read every installed package's metadata, looking for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def _garbled_arguments() -> list[str]:
    return [one for one in sys.argv if one.encode(errors="replace").decode() != one]


def _by_interruption(error: BaseException | None) -> bool:
    """Say whether Ctrl-C lies behind an error: Typer and libraries being imported wrap it."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _sentence(error: TocsinError | OSError) -> str:
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    where = f" ({error.filename})" if error.filename else ""
    return f"{error.strerror}{where}{_ADVICE.get(error.errno, '')}."
