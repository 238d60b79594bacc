"""What a post says once its trimmings are off, and the words that stand for a narrative."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from tocsin.analysis.embeddings import directions, embedding_of
from tocsin.records import REPOST_PREFIX
from tocsin.storage.entries import Entry
from tocsin.words import words_of

LABEL_LENGTH = 100

_READ = 1000
_TRIMMINGS = re.compile(rf"(?:{REPOST_PREFIX}|\A)(?:\s*@[\w.@-]+)*|https?://\S*")
_MENTION = re.compile(r"@[\w.@-]*\w")
_SENTENCE_END = re.compile(r"(?<=[^A-Z][.!?؟])(?<!\b[A-Z][a-z]\.)\s+|\n+")


def claim_words(text: str) -> list[str]:
    """Return the folded words of a text's opening, without links, mentions or `RT`."""
    return words_of(_MENTION.sub(" ", _TRIMMINGS.sub(" ", text[:_READ])))


def most_typical_first(entries: Iterable[Entry]) -> list[Entry]:
    """Order posts by how close each is to them all, then drop copies and any with no text."""
    posts = [entry for entry in entries if embedding_of(entry)]
    vectors = directions(map(embedding_of, posts))
    closeness = vectors @ vectors.sum(0) / max(len(posts), 1)
    # Between near equals, a whole post reads better than a repost that was cut short.
    closeness -= 0.05 * np.array([entry.post.is_repost or entry.post.truncated for entry in posts])
    distinct: dict[bytes, Entry] = {}
    for index in np.argsort(-closeness, kind="stable"):
        distinct.setdefault(embedding_of(posts[index]), posts[index])
    return list(distinct.values())


def label_of(posts: Sequence[Entry]) -> str:
    """Return the first post's opening, or a passage far more like the others. It names no one."""
    echoes = Counter(word for entry in posts[1:] for word in set(claim_words(entry.post.text)))
    text = _MENTION.sub("@user", _TRIMMINGS.sub(" ", posts[0].post.text[:_READ]))
    sentences = _SENTENCE_END.split(text)
    passages = [_shortened(" ".join(sentences[start:])) for start in range(len(sentences))]
    # Long words carry the claim and short ones the grammar, in English and Arabic alike.
    echoed = [sum(echoes[word] for word in set(words_of(one)) if len(word) > 3) for one in passages]
    return next(
        one for one, score in zip(passages, echoed, strict=True) if score * 1.5 >= max(echoed)
    )


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    if len(text) <= LABEL_LENGTH:
        return text
    return text[:LABEL_LENGTH].rsplit(" ", 1)[0][: LABEL_LENGTH - 1].rstrip(",;:.…") + "…"
