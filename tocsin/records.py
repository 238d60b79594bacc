"""The records that every part of Tocsin exchanges.

Ids are strings and times are aware UTC. Offsets are half-open code points into a post's stored
text, which is never altered after ingest.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

MAX_TEXT_LENGTH = 100_000
"""The longest post that is taken in, in code points."""

EMBEDDING_SIZE = 128

REPOST_PREFIX = r"\ART @[\w.@-]+: ?"
"""How a repost begins where the platform writes it as text."""


class Post(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="post"):
    """One social-media post."""

    id: str
    platform: str
    created_at: datetime
    seen_at: datetime
    text: str
    lang: str | None = None
    author: str | None = None
    """The platform's name for the account as a source yields it; a keyed pseudonym from then on."""
    url: str | None = None
    hashtags: tuple[str, ...] = ()
    repost_of: str | None = None
    """The original's id on the same platform, or `UNKNOWN_ORIGINAL`. None: not a repost."""
    terms: tuple[str, ...] = ()
    edited_at: datetime | None = None
    truncated: bool = False
    """Whether the source cut the text short."""
    only_if_stored: bool = False
    """An edit that matches no term. It replaces the text of a stored post, but adds no post."""

    @property
    def key(self) -> str:
        """What makes this the same post wherever and however often it is seen."""
        return post_key(self.platform, self.id)

    @property
    def is_repost(self) -> bool:
        """Reposts count in volume, but not in technique shares or distinct authors."""
        return self.repost_of is not None


UNKNOWN_ORIGINAL = "?"
"""`Post.repost_of` where the source shows that a post is a repost, but not of what."""


def post_key(platform: str, native_id: str) -> str:
    """Join a platform and its own id for a post into the post's key."""
    return f"{platform}:{native_id}"


class Deletion(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="deletion"):
    """An order to remove one post (`id`) or all of an account's posts (`author`), for good."""

    platform: str
    seen_at: datetime
    id: str | None = None
    author: str | None = None
    lasting: bool = False
    """Remember it for ever even if no such post is stored. Otherwise that is done only for as
    long as the post could still arrive, since most deletions concern posts we never matched."""


class Coverage(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="coverage"):
    """A source's statement that it was listening from `start` to `end`."""

    source: str
    platform: str
    start: datetime
    end: datetime
    terms: tuple[str, ...] = ()
    """What it was listening for. Empty: everything."""
    live: bool = False


class Reject(Struct, frozen=True, kw_only=True, tag="reject"):
    """A record that could not be taken in, kept with the reason."""

    source: str
    where: str
    reason: str
    raw: str
    seen_at: datetime

    @property
    def name(self) -> str:
        """What makes this the same reject when its source is read again."""
        return hashlib.sha256(f"{self.source}\0{self.where}\0{self.raw}".encode()).hexdigest()[:32]

    def erased(self) -> "Reject":
        """Return what is kept of this reject once its content has been forgotten."""
        return replace(self, raw="", reason="it was forgotten")


class Cursor(Struct, frozen=True, kw_only=True, tag="cursor"):
    """Where a live source resumes. It is saved only after everything yielded before it."""

    source: str
    position: str


Event = Post | Deletion | Coverage | Reject | Cursor
"""Whatever a source can yield."""


class Span(Struct, frozen=True):
    """The words that carry a technique."""

    start: int
    end: int
    technique: str


class Extent(Struct, frozen=True):
    """A stretch of a post's text."""

    start: int
    end: int


class Link(Struct, frozen=True):
    """A technique used in the sentences that mention an object, such as a person or a product."""

    target: str
    """The object's folded name, the same for all its spellings."""
    technique: str
    score: float
    mentions: tuple[Extent, ...]


class Analysis(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model found in one text."""

    model: str
    """The model's name and version, as `name@version`."""
    stance: str
    techniques: tuple[str, ...] = ()
    themes: tuple[str, ...] = ()
    scores: dict[str, float] = {}
    """Calibrated probabilities of techniques, themes and stances. Below 0.01 they are left out."""
    spans: tuple[Span, ...] = ()
    targets: tuple[Extent, ...] = ()
    entities: tuple[Extent, ...] = ()
    links: tuple[Link, ...] = ()
    embedding: bytes = b""
    """`EMBEDDING_SIZE` signed bytes. Only the direction has meaning, the same for every model."""


class AnalysedPost(Struct, frozen=True):
    """A post with its analysis. None means *not analysed*, which is not *nothing found*."""

    post: Post
    analysis: Analysis | None


class Analyser(Protocol):
    """Anything that turns texts into analyses: a model in this process, or one behind Triton."""

    def analyse(self, texts: Sequence[str], langs: Sequence[str | None]) -> list[Analysis | None]:
        """Analyse each text; None for one in a language that no model covers. Thread-safe."""

    def versions(self) -> dict[str, str]:
        """Return the `name@version` of the model used for each language covered."""

    def unreliable(self) -> dict[str, frozenset[str]]:
        """Return, for each language, the techniques too imprecise to raise a default alert."""
