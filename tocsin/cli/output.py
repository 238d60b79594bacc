"""Results go to standard output; progress and logs go to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING

from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

# Control characters, and the marks that reorder what follows them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Return hostile text on one line, with nothing in it that a terminal would obey."""
    return _UNSAFE.sub(" ", text)


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    print(plain(message), file=sys.stderr)


def print_json_lines(records: Iterable[object]) -> None:
    """Print each record as a line of UTF-8 JSON."""
    import msgspec

    for record in records:
        sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
    sys.stdout.buffer.flush()


def print_rows(
    rows: Sequence[Mapping[str, object]],
    *,
    as_json: bool,
    columns: Sequence[str] | None = None,
    empty: str = "Nothing matches.",
) -> None:
    """Print records whole as JSON Lines, or some of their columns as a table."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    if as_json:
        print_json_lines(rows)
    elif not rows:
        say(empty)
    else:
        names = columns or list(rows[0])
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name in names:
            numeric = any(isinstance(row[name], int | float) for row in rows)
            heading = Text(plain(name.replace("_", " ")))
            table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
        for row in rows:
            table.add_row(*(Text(plain(_cell(row[name]))) for name in names))
        _console(stderr=False).print(table)


@contextmanager
def replacing(path: Path | None) -> Iterator[IO[bytes]]:
    """Lend a file that takes the place of `path` only once it is whole; else standard output."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if not path.parent.is_dir() or path.is_dir():
        raise ConfigError(f"{path} cannot be written: name a file in a folder that exists.")
    special = path.is_symlink() or (path.exists() and not path.is_file())
    draft = path if special else path.with_name(f"{path.name}.part")
    try:
        with draft.open("wb") as file:
            if not special and path.exists():
                with suppress(PermissionError):  # Some drives have no permissions to set.
                    draft.chmod(path.stat().st_mode & 0o777)
            yield file
        if not special:
            draft.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        if not special and draft.exists():
            draft.unlink()


def progress_bars() -> "Progress":
    """Return bars for long work. They show on a terminal only, and clear when it is done."""
    from rich import progress

    console = _console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        refresh_per_second=4,
    )


def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, width=1000 if piped else None)


def _cell(value: object) -> str:
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3g}" if abs(value) < 100 else f"{value:,.0f}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M %Z}"
        case list() | tuple():
            return ", ".join(map(_cell, value))
    return str(value)
