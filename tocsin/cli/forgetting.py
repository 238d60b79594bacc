"""The work of `tocsin forget`: finding what the user means, and leaving no trace of it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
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

    def posts(self, names: Collection[str]) -> list[Deletion]:
        """Return the deletions of posts that are named by their keys, ids or links."""
        stored = self._stored(names)
        return [self._post(name, stored.get(name)) for name in names]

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

    def authors_of(self, names: Collection[str]) -> list[Deletion]:
        """Return the deletions of the accounts that wrote these posts."""
        stored, deletions = self._stored(names), []
        for name in names:
            if not ((post := stored.get(name)) and post.author):
                raise ConfigError(f"{name!r} is not a stored post whose author is known.")
            deletions.append(self._deletion(post.platform, author=post.author))
        return deletions

    def forget(self, deletions: list[Deletion]) -> Forgotten:
        """Remove the posts and any rejected record that shows one, and scrub the store."""
        # Rejects go first: the posts are what finds them, should this have to be run again.
        rejects = self._rejects_showing(deletions)
        self._store.erase_rejects(rejects)
        written = self._store.write(Batch(deletions=deletions))
        while self._store.expire(self._now):
            pass
        return Forgotten(written.deleted, len(rejects))

    def _post(self, name: str, stored: Post | None) -> Deletion:
        if stored:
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

    def _deletion(self, platform: str, **what: str) -> Deletion:
        return Deletion(platform=platform, seen_at=self._now, lasting=True, **what)

    def _stored(self, names: Iterable[str]) -> dict[str, Post]:
        """Find posts by key where a name gives one, and all the others in one pass."""
        found = {name: self._by_key(name) for name in names}
        if missing := {name for name, posts in found.items() if not posts}:
            for entry in self._store.scan(Query().where(Field.PLATFORM, *self._platforms)):
                post, given = entry.post, given_id(entry.post.id)
                for name in missing.intersection((post.url, given, post_key(post.platform, given))):
                    found[name].append(post)
        for name, posts in found.items():
            if len(posts) > 1:
                some = ", ".join(post.key for post in posts[:5])
                raise ConfigError(f"{name!r} names {len(posts):,} posts: give one key of {some}.")
        return {name: posts[0] for name, posts in found.items() if posts}

    def _by_key(self, name: str) -> list[Post]:
        host, linked_id = linked(name)
        keys = [name, *(post_key(platform, name) for platform in self._platforms)]
        keys += [post_key(host, linked_id)] if host else []
        return [entry.post for entry in self._store.get(keys).values()]

    def _rejects_showing(self, deletions: Sequence[Deletion]) -> list[Reject]:
        if not (total := self._store.rejects(limit=1)[1]):
            return []
        posts = list(self._deleted_by(deletions))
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

    def _deleted_by(self, deletions: Iterable[Deletion]) -> Iterator[Post]:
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
