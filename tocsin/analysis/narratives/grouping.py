"""Putting each post with the group whose centre is nearest, through a vector index.

A post like no other starts a group of its own, held only in memory and soon forgotten. A group that
reaches `FOUNDERS` posts becomes a narrative. Narratives never merge or split, so their ids last.
"""

import hashlib
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

import numpy as np

# usearch 2.26 exports its own copy of the C++ library, which crashes ONNX Runtime if loaded first.
import onnxruntime  # noqa: F401
from cachetools import LRUCache
from usearch.index import Index

from tocsin.analysis.embeddings import directions, packed
from tocsin.analysis.narratives.members import Member, Name
from tocsin.analysis.narratives.overlap import MOST_CREDIT, Rarity, Vocabulary, Weights
from tocsin.analysis.narratives.stories import FOUNDERS, Story
from tocsin.records import EMBEDDING_SIZE

MOST_NARRATIVES = 10_000
MOST_WAITING = 10_000
REBUILD_AFTER = 10_000
"""After so many additions the index is built afresh, from the groups that were joined most lately.

Removing the rest one by one would wear its graph out, until old narratives could not be found.
"""

EXEMPLARS = 16
"""A centre moves until it has so many wordings behind it. Then it stays, and cannot drift away."""

_NEIGHBOURS = 8
_SAME_WORDING = 0.97


@dataclass(slots=True)
class _Group:
    slot: int
    story: Story
    id: str | None = None
    """None until it is a narrative."""
    waiting: dict[str, Member] = field(default_factory=dict)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    def likeness(self, closeness: float, lang: str | None, weights: Weights) -> float:
        """Return how like its exemplars a post is, given how close it is to their centre."""
        # Every vague post is close to the centre of other vague posts, but not to the posts.
        return closeness * self.story.cohesion + self.vocabulary.credit(lang, weights)


@dataclass(slots=True)
class Outcome:
    """What has happened since the last outcome was taken."""

    members: defaultdict[str, list[Member]] = field(default_factory=lambda: defaultdict(list))
    stories: dict[str, Story] = field(default_factory=dict)
    """The narratives that those members are in."""
    retired: dict[str, Story] = field(default_factory=dict)


class Grouping:
    """The narratives that posts can join, and the recent posts that are in none yet."""

    def __init__(self, similarity: float) -> None:
        self._similarity = similarity
        self._index = _index_of({})
        self._added = 0
        self._rarity = Rarity()
        self._slots = count()
        self._groups: dict[int, _Group] = {}
        self._narratives: OrderedDict[str, _Group] = OrderedDict()
        self._waiting: OrderedDict[int, _Group] = OrderedDict()
        self._named: LRUCache[Name, int] = LRUCache(100_000)
        self._outcome = Outcome()

    def has(self, narrative: str) -> bool:
        """Say whether a narrative is open to posts."""
        return narrative in self._narratives

    def knows(self, name: Name) -> bool:
        """Say whether a name leads to a group."""
        return self._named.get(name) in self._groups

    def open(self, narrative: str, story: Story, exemplars: Iterable[Member]) -> None:
        """Open a stored narrative to posts."""
        group = self._narratives[narrative] = self._indexed(story)
        group.id = narrative
        for member in exemplars:
            group.vocabulary.add(member.lang, self._rarity.weigh(member))

    def remember(self, key: str, narrative: str) -> None:
        """Let the reposts of a post find its narrative, if that is open."""
        if group := self._narratives.get(narrative):
            self._named[key] = group.slot

    def add(self, member: Member) -> None:
        """Place a post. One that is in a narrative stays there."""
        if member.narrative:
            group = self._narratives.get(member.narrative)
        else:
            named = (self._groups.get(self._named.get(name, -1)) for name in member.seeks)
            group = next(filter(None, named), None)
            if group is None and member.embedding:
                group = self._nearest(member)
        if group:
            self._admit(group, member)

    def take_outcome(self) -> Outcome:
        """Trim the index to its bounds, and return what there is to save."""
        outcome, self._outcome = self._outcome, Outcome()
        if self._added >= REBUILD_AFTER:
            while len(self._waiting) > MOST_WAITING:
                del self._groups[self._waiting.popitem(last=False)[0]]
            while len(self._narratives) > MOST_NARRATIVES:
                id_, group = self._narratives.popitem(last=False)
                outcome.retired[id_] = group.story
                del self._groups[group.slot]
            self._index, self._added = _index_of(self._groups), 0
        return outcome

    def _nearest(self, member: Member) -> _Group:
        """Return the nearest narrative that is close enough, else such a group, else a new one."""
        weights = self._rarity.weigh(member)
        found = self._index.search(np.frombuffer(member.embedding, np.int8), _NEIGHBOURS, threads=1)
        near = []
        for slot, distance in zip(found.keys.tolist(), found.distances.tolist(), strict=True):
            group = self._groups[slot]
            if (1 - distance) * group.story.cohesion + MOST_CREDIT >= self._similarity:
                likeness = group.likeness(1 - distance, member.lang, weights)
                if likeness >= self._similarity:
                    near.append((group.id is not None, likeness, 1 - distance, slot))
        if not near:
            story = Story(first_seen=member.time, last_seen=member.time, centre=member.embedding)
            story.exemplars.append(member.key)
            group = self._indexed(story)
            group.vocabulary.add(member.lang, weights)
            self._waiting[group.slot] = group
            return group
        (_, _, closeness, slot), *others = sorted(near, reverse=True)
        group = self._groups[slot]
        if closeness < _SAME_WORDING:
            self._move_towards(group, member, weights)
        # Posts that came too early to match the group may be close to it as it is now.
        for other in (self._waiting[slot] for *_, slot in others if slot in self._waiting):
            first = other.waiting[other.story.exemplars[0]]
            ours, theirs = directions([group.story.centre, first.embedding])
            likeness = group.likeness(ours @ theirs, first.lang, self._rarity.weigh(first))
            if likeness >= self._similarity:
                group = self._absorb(group, other)
        return group

    def _move_towards(self, group: _Group, member: Member, weights: Weights) -> None:
        story = group.story
        if len(story.exemplars) < EXEMPLARS and member.key not in story.exemplars:
            centre, new = directions([story.centre, member.embedding])
            total = centre * story.cohesion * len(story.exemplars) + new
            story.exemplars.append(member.key)
            story.centre = packed(total)
            story.cohesion = round(float(np.linalg.norm(total)) / len(story.exemplars), 4)
            group.vocabulary.add(member.lang, weights)
            self._index.remove(group.slot)
            self._put(group)

    def _absorb(self, group: _Group, other: _Group) -> _Group:
        self._index.remove(other.slot)
        del self._groups[other.slot], self._waiting[other.slot]
        for member in other.waiting.values():
            if member.key in other.story.exemplars:
                self._move_towards(group, member, self._rarity.weigh(member))
            group = self._admit(group, member)
        return group

    def _admit(self, group: _Group, member: Member) -> _Group:
        """Put a post in a group, and return the group that it is in after that."""
        for name in member.leaves:
            self._named[name] = group.slot
        if group.id:
            self._narratives.move_to_end(group.id)
            self._outcome.members[group.id].append(member)
            self._outcome.stories[group.id] = group.story
            return group
        group.waiting[member.key] = member
        self._waiting.move_to_end(group.slot)
        return self._found(group) if len(group.waiting) >= FOUNDERS else group

    def _found(self, group: _Group) -> _Group:
        # Named after its first post, so that work repeated after a crash gives the same id.
        id_ = hashlib.sha256(group.story.exemplars[0].encode()).hexdigest()[:10]
        if id_ in self._narratives:
            return self._absorb(self._narratives[id_], group)
        group.id = id_
        self._narratives[id_] = self._waiting.pop(group.slot)
        founders, group.waiting = group.waiting, {}
        for member in founders.values():
            self._admit(group, member)
        return group

    def _indexed(self, story: Story) -> _Group:
        group = _Group(next(self._slots), story)
        self._put(group)
        return group

    def _put(self, group: _Group) -> None:
        self._groups[group.slot] = group
        self._index.add(group.slot, np.frombuffer(group.story.centre, np.int8), threads=1)
        self._added += 1


def _index_of(groups: Mapping[int, _Group]) -> Index:
    index = Index(
        ndim=EMBEDDING_SIZE, metric="cos", dtype="i8", expansion_add=32, expansion_search=32
    )
    if groups:
        centres = np.frombuffer(b"".join(group.story.centre for group in groups.values()), np.int8)
        index.add(np.array(list(groups)), centres.reshape(len(groups), -1), threads=1)
    return index
