"""An episode as a message, in which nothing that a post says can mention, link or format."""

import re
from typing import NamedTuple

import regex

from tocsin.analysis.alerts.episodes import Episode
from tocsin.analysis.alerts.explanation import NAMELESS, explain
from tocsin.storage.store import Store

QUOTE_LENGTH = 280

_UNSEEN = regex.compile(r"[[\p{C}\p{Z}]--[\u200c\u200d]]+", regex.VERSION1)
_LINK = re.compile(r"(?:https?://|www\.)\S+", re.IGNORECASE)
_MENTION = re.compile(r"@[\w.@-]+")
# All ASCII punctuation but the harmless, and what joins the parts of an address or an emoji code.
_ACTIVE = re.compile(r"[#$&*+/<=>@\[\\\]^_`{|}~]|[.:](?=[^\W\d])|\.(?=\d+\.\d)")


class Message(NamedTuple):
    """Plain text, which reads the same if a service takes it for Markdown or HTML."""

    title: str
    body: str


def inert(text: str) -> str:
    """Return text on one line, less its links and mentions, with markup as wide look-alikes."""
    text = _MENTION.sub("@user", _LINK.sub("(link)", _UNSEEN.sub(" ", text)))
    return _ACTIVE.sub(lambda mark: chr(ord(mark[0]) + 0xFEE0), text).strip()


def message_for(store: Store, episode: Episode, address: str, examples: int) -> Message:
    """Write the message now, from the posts that are still stored. `address` is the page's."""
    evidence = explain(store, episode)
    lines = [episode.summary]
    if evidence.authors is None:
        lines.append(NAMELESS)
    elif evidence.authors:
        lines.append(f"Accounts: {evidence.authors:,}.")
    if evidence.words:
        lines.append(f"Distinctive words: {inert(', '.join(evidence.words))}.")
    if evidence.hashtags:
        lines.append(f"Hashtags: {inert(', '.join(evidence.hashtags))}.")
    for entry in evidence.examples[:examples]:
        text = inert(entry.post.text)
        lines += ["", f"“{text[:QUOTE_LENGTH]}{'…' * (len(text) > QUOTE_LENGTH)}”"]
    if episode.lead.technique:
        lines += ["", "A technique describes wording, not whether a post is true."]
    lines += ["", f"{address}/alerts/{episode.id}"]
    return Message(f"Tocsin: {inert(episode.title)}", "\n".join(lines))
