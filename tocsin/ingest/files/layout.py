"""What a user can say about a file that the file does not say itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The flags that steer reading. Whatever is left unset is recognised."""

    plain: bool = False
    """Each line is one post's text, whatever it looks like."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a role such as `text`, the columns to take it from, by name or by number."""
    header: bool = True
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_format: str | None = None
    """`dmy`, `mdy`, `ymd`, or a `strptime` pattern."""
    zone: tzinfo | None = None
    platform: str | None = None
    covers: tuple[datetime, datetime] | None = None
    """When the file's collector was listening."""
    gaps: bool = True
    """Whether a long silence is taken for a time when it was not."""
