"""Evening out the classes: fewer clean posts, and edited copies of those with a technique."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tocsin.errors import ModelError
from tocsin.records import Extent, Span
from tocsin.training.corpora import Example
from tocsin.training.recipe import Recipe
from tocsin.training.splits import sample
from tocsin.training.variant import Edit

EDITED_SHARE = 0.2
MOST_EDITS = 2
DELETED_SHARE = 0.1
SHORTEST_REPLACED = 4
"""WordNet takes shorter words, such as 'in' and 'who', for abbreviations."""

Synonyms = Mapping[str, Sequence[str]]

_WORD = re.compile(r"https?://\S+|[#@]?\w+(?:['’]\w+)*|\S")


class _Word(NamedTuple):
    text: str
    origin: Extent
    """Where it stood in the post. It keeps the labels of that place wherever it goes."""


def resampled(examples: list[Example], recipe: Recipe) -> list[Example]:
    """Return training posts, under-sampled and augmented as the recipe says."""
    variant = recipe.variant
    marked = [example for example in examples if example.techniques]
    if variant.undersample:
        clean = [example for example in examples if example.techniques == ()]
        others = [example for example in examples if example.techniques != ()]
        examples = others + sample(clean, len(marked), recipe.seed)
    synonyms: Synonyms = {}
    if {"synonym", "insert"} & set(variant.augment):
        synonyms = read_wordnet(Path(variant.wordnet))
    dice = random.Random(recipe.seed)
    copies = [edited(one, edit, synonyms, dice) for edit in variant.augment for one in marked]
    return examples + copies


def edited(example: Example, edit: Edit, synonyms: Synonyms, dice: random.Random) -> Example:
    """Return a copy with some words changed, whose spans cover the same words as before."""
    words = [_Word(found[0], Extent(*found.span())) for found in _WORD.finditer(example.text)]
    words = _EDITS[edit](words, synonyms, dice)
    gaps = [" " * _is_spaced(*pair) for pair in pairwise(words)] + [""]
    pieces = [word.text + gap for word, gap in zip(words, gaps, strict=False)]
    starts = list(accumulate(map(len, pieces), initial=0))

    def moved(mark: Span | Extent) -> list[Span | Extent]:
        def covers(index: int) -> bool:
            return words[index].origin.start < mark.end and mark.start < words[index].origin.end

        runs = [list(run) for inside, run in groupby(range(len(words)), covers) if inside]
        return [
            replace(mark, start=starts[run[0]], end=starts[run[-1]] + len(words[run[-1]].text))
            for run in runs
        ]

    changes = {
        name: tuple(part for mark in marks for part in moved(mark))
        for name in ("spans", "targets", "entities")
        if (marks := getattr(example, name))
    }
    if {span.technique for span in example.spans or ()} - {
        getattr(span, "technique", None) for span in changes.get("spans", ())
    }:
        return example  # A technique's only words were deleted.
    return replace(example, text="".join(pieces), **changes)


def _is_spaced(left: _Word, right: _Word) -> bool:
    """Words that touched, and are still side by side, touch again."""
    inserted = any(word.origin.start == word.origin.end for word in (left, right))
    return inserted or left.origin.end != right.origin.start


def _chosen(places: Sequence[int], words: int, dice: random.Random) -> list[int]:
    edits = min(max(round(EDITED_SHARE * words), 1), MOST_EDITS)
    return dice.sample(places, min(edits, len(places)))


def _new_words(words: list[_Word], synonyms: Synonyms, dice: random.Random) -> dict[int, str]:
    places = [index for index, word in enumerate(words) if word.text.lower() in synonyms]
    chosen = _chosen(places, len(words), dice)
    return {index: dice.choice(synonyms[words[index].text.lower()]) for index in chosen}


def _substitute(words: list[_Word], synonyms: Synonyms, dice: random.Random) -> list[_Word]:
    new = _new_words(words, synonyms, dice)
    return [_Word(new.get(index, word.text), word.origin) for index, word in enumerate(words)]


def _insert(words: list[_Word], synonyms: Synonyms, dice: random.Random) -> list[_Word]:
    words = list(words)
    for text in _new_words(words, synonyms, dice).values():
        place = dice.randrange(len(words))
        gap = words[place].origin.start  # Only a span that reaches across the gap covers it.
        words.insert(place, _Word(text, Extent(gap, gap)))
    return words


def _swap(words: list[_Word], _: Synonyms, dice: random.Random) -> list[_Word]:
    words = list(words)
    places = [index for index, word in enumerate(words) if word.text.isalnum()]
    for one in _chosen(places, len(words), dice):
        other = dice.choice(places)
        words[one], words[other] = words[other], words[one]
    return words


def _delete(words: list[_Word], _: Synonyms, dice: random.Random) -> list[_Word]:
    return [word for word in words if dice.random() >= DELETED_SHARE] or words


_EDITS: dict[Edit, Callable[[list[_Word], Synonyms, random.Random], list[_Word]]] = {
    "synonym": _substitute,
    "insert": _insert,
    "swap": _swap,
    "delete": _delete,
}


def read_wordnet(folder: Path) -> Synonyms:
    """Return the words that share a word's commonest sense as each part of speech."""
    synonyms = defaultdict(list)
    for part in ("noun", "verb", "adj", "adv"):
        try:
            index, data = ((folder / f"{kind}.{part}").read_text() for kind in ("index", "data"))
        except OSError as error:
            raise ModelError(
                f"Synonyms need WordNet, which is not in {folder}: install it "
                "(apt install wordnet-base), or give its folder as variant.wordnet."
            ) from error
        senses = {line[:8]: line for line in data.splitlines()}
        for word, *fields in (line.split() for line in index.splitlines() if line[0] != " "):
            if word.isalpha() and len(word) >= SHORTEST_REPLACED:
                _, _, _, count, *members = senses[fields[-int(fields[1])]].split()
                for member in members[: 2 * int(count, 16) : 2]:
                    if member.isalpha() and member.lower() != word:
                        synonyms[word].append(member)
    return dict(synonyms)
