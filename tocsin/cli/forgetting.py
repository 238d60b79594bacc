"""The work of `tocsin forget`: finding what the user means, and leaving no trace of it."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from tocsin.analysis.export import given_id
from tocsin.errors import ConfigError
from tocsin.ingest.files.identity import linked
from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.records import Deletion, Post, Reject, post_key
from tocsin.storage.entries import Field
from tocsin.storage.store import Batch, Query, Store
from tocsin.words import words_of

_NAME = re.compile(r"[\w.:@-]+")
_SHORTEST_TELLING_ID = 6
_OPENING_WORDS = 8


class Forgotten(NamedTuple):
    """How much was removed."""

    posts: int
    rejects: int


class Forgetter:
    """Turns names for posts and authors into lasting deletions, and carries them out."""

    def __init__(self, store: Store, pseudonyms: Pseudonyms, platform: str | None) -> None:
        self._store = store
        self._pseudonyms = pseudonyms
        self._platform = platform
        stored = [name for (name,) in store.count(Query(), by=[Field.PLATFORM]).groups]
        self._platforms = [platform] if platform else stored
        self._now = datetime.now(UTC)

    def post(self, name: str) -> Deletion:
        """Return the deletion of a post that is named by its key, its id or its link."""
        if stored := self._stored(name):
            return self._deletion(stored.platform, id=stored.id)
        host, linked_id = linked(name)
        prefix, _, rest = name.partition(":")
        if host and linked_id:
            return self._deletion(host, id=linked_id)
        if rest and not rest.startswith("//") and prefix == (self._platform or prefix):
            return self._deletion(prefix, id=rest)
        if self._platform:
            return self._deletion(self._platform, id=name)
        raise ConfigError(f"No stored post is {name!r}: to keep it out in future, add --platform.")

    def author(self, name: str) -> Deletion:
        """Return the deletion of an account that is named as on its platform, or by pseudonym."""
        found = [
            self._deletion(platform, author=pseudonym)
            for platform in self._platforms
            for pseudonym in (self._pseudonyms(platform, name), name)
            if self._store.search(Query(author=pseudonym).where(Field.PLATFORM, platform), limit=1)
        ]
        if len(found) > 1:
            platforms = " and ".join(deletion.platform for deletion in found)
            raise ConfigError(f"{name!r} has posts on {platforms}: say which with --platform.")
        if found:
            return found[0]
        if self._platform:
            return self._deletion(self._platform, author=self._pseudonyms(self._platform, name))
        raise ConfigError(
            f"No stored post is by {name!r}: name one of theirs with --author-of, "
            "or, to keep them out in future, add --platform."
        )

    def author_of(self, name: str) -> Deletion:
        """Return the deletion of the account that wrote a post."""
        post = self._stored(name)
        if not (post and post.author):
            raise ConfigError(f"{name!r} is not a stored post whose author is known.")
        return self._deletion(post.platform, author=post.author)

    def forget(self, deletions: list[Deletion]) -> Forgotten:
        """Remove the posts and any rejected record that shows one, and scrub the store."""
        # Rejects go first: the posts are what finds them, should this have to be run again.
        rejects = self._rejects_showing(deletions)
        self._store.erase_rejects(rejects)
        written = self._store.write(Batch(deletions=deletions))
        while self._store.expire(self._now):
            pass
        return Forgotten(written.deleted, len(rejects))

    def _deletion(self, platform: str, **what: str) -> Deletion:
        return Deletion(platform=platform, seen_at=self._now, lasting=True, **what)

    def _stored(self, name: str) -> Post | None:
        host, linked_id = linked(name)
        keys = [name, *(post_key(platform, name) for platform in self._platforms)]
        keys += [post_key(host, linked_id)] if host else []
        posts = [entry.post for entry in self._store.get(keys).values()] or [
            entry.post
            for entry in self._store.scan(Query().where(Field.PLATFORM, *self._platforms))
            if name in (entry.post.url, given_id(entry.post.id), given_id(entry.post.key))
        ]
        if len(posts) > 1:
            some = ", ".join(post.key for post in posts[:5])
            raise ConfigError(f"{name!r} names {len(posts):,} posts: give one key of {some}.")
        return posts[0] if posts else None

    def _rejects_showing(self, deletions: Sequence[Deletion]) -> list[Reject]:
        if not (total := self._store.rejects(limit=1)[1]):
            return []
        posts = list(self._posts(deletions))
        ids = [*(given_id(post.id) for post in posts), *(one.id for one in deletions if one.id)]
        phrases = {_phrase(id_) for id_ in ids if len(id_) >= _SHORTEST_TELLING_ID}
        # A rejected line of JSON may spell the same words with escapes.
        texts = (text for post in posts for text in (post.text, json.dumps(post.text)))
        phrases.update(_phrase(text, _OPENING_WORDS) for text in texts if words_of(text))
        authors = [one for one in deletions if one.author]
        return [
            reject
            for reject in self._store.rejects(limit=total)[0]
            if any(map(_phrase(reject.raw).__contains__, phrases))
            or self._names(reject.raw, authors)
        ]

    def _posts(self, deletions: Iterable[Deletion]) -> Iterator[Post]:
        for one in deletions:
            if one.id:
                entries = self._store.get([post_key(one.platform, one.id)]).values()
                yield from (entry.post for entry in entries)
            else:
                yield from (entry.post for entry in self._store.scan(Query(author=one.author)))

    def _names(self, raw: str, authors: Sequence[Deletion]) -> bool:
        """Say whether a cell or a word of a record is one of these accounts' names."""
        names = {*_NAME.findall(raw), *re.split(r'[",;|\t]', raw)} if authors else ()
        return any(
            self._pseudonyms(one.platform, name) == one.author for one in authors for name in names
        )


def _phrase(text: str, most: int | None = None) -> str:
    """Return a text's words, those in links too, so that one is found in another by `in`."""
    return f" {' '.join(words_of(text.replace('://', ' '))[:most])} "
