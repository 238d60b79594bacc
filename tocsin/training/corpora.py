"""Reading labelled posts: Tocsin's own JSON Lines, and the WANLP and SemEval JSON files."""

import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from xopen import xopen

from tocsin.errors import InputError
from tocsin.inference.layout import ANY_TECHNIQUE
from tocsin.records import Extent, Span
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

# The shared tasks spell out each technique, differently each year, but always with these words.
_SHARED_TASK_WORDS = {
    "loaded": "loaded_language",
    "name_calling": "name_calling",
    "fear": "appeal_to_fear",
    "exaggeration": "exaggeration",
    "black_and_white": "black_and_white",
    "straw": "straw_man",
    "thought_terminating": "thought_terminating_cliche",
    "glittering": "glittering_generalities",
    "red_herring": "red_herring",
    "obfuscation": "obfuscation",
}


class Example(Struct, frozen=True, kw_only=True):
    """A labelled post. None means that nobody labelled that aspect, so nothing is learnt of it."""

    id: str
    text: str
    lang: str | None = None
    techniques: tuple[str, ...] | None = None
    spans: tuple[Span, ...] | None = None
    themes: tuple[str, ...] | None = None
    stance: str | None = None
    targets: tuple[Extent, ...] | None = None
    entities: tuple[Extent, ...] | None = None
    scores: dict[str, float] | None = None
    """A teacher's probabilities, which stand in for yes or no."""

    def score(self, label: str) -> float:
        """Return what a network should give this post for a theme, stance or technique."""
        if self.scores is not None:
            return self.scores[label]
        if label == ANY_TECHNIQUE:
            return float(bool(self.techniques))
        return float(label in (*(self.techniques or ()), *(self.themes or ()), self.stance))

    def is_held_out(self, share: float) -> bool:
        """Decide by the text, so that every model holds out the same posts and all their copies."""
        return zlib.crc32(self.text.encode()) % 1000 < share * 1000


def read_examples(
    path: Path, texts: Path | None = None, names: Mapping[str, str] = {}
) -> list[Example]:
    """Read a labelled file. With `texts`, the file holds ids and labels and the texts are there.

    `names` gives our name for any technique that the file calls something else.
    """
    text_of = {example.id: example.text for example in read_examples(texts)} if texts else {}
    examples: list[Example] = []
    for where, record in _records(path):
        try:
            examples.append(_example(record, text_of, names, default_id=str(len(examples) + 1)))
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{path}, {where}: {error}.") from error
    if not examples:
        raise InputError(f"{path} holds no posts.")
    if not any(example.spans for example in examples):  # Then "no spans" means "not marked".
        return [msgspec.structs.replace(example, spans=None) for example in examples]
    return examples


def _records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    where = "start"
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as file:
            content = file.read()
        if content.lstrip().startswith("["):
            records = msgspec.json.decode(content, type=list[dict[str, Any]])
            yield from ((f"record {number}", record) for number, record in enumerate(records, 1))
            return
        for number, line in enumerate(content.split("\n"), 1):
            where = f"line {number}"
            if line.strip():
                yield where, msgspec.json.decode(line, type=dict[str, Any])
    except (UnicodeError, msgspec.DecodeError) as error:
        raise InputError(f"{path}, {where}: not UTF-8 JSON or JSON Lines ({error}).") from error


def _example(
    record: dict[str, Any], text_of: dict[str, str], names: Mapping[str, str], default_id: str
) -> Example:
    record = {name.strip().lower(): value for name, value in record.items()}
    record["id"] = str(record.get("id", default_id))
    if record["id"] in text_of:
        record["text"] = text_of[record["id"]]
    if isinstance(labels := record.get("labels"), list):
        with_spans = any(isinstance(label, dict) for label in labels)
        record["spans" if with_spans else "techniques"] = labels
    example = msgspec.convert(record, Example, strict=False)
    spans = example.spans and tuple(
        Span(span.start, span.end, name)
        for span in example.spans
        if (name := _technique(span.technique, names))
    )
    techniques = example.techniques
    if techniques is not None or spans is not None:
        named = [_technique(label, names) for label in techniques or ()]
        named += [span.technique for span in spans or ()]
        techniques = tuple(dict.fromkeys(filter(None, named)))
        spans = spans if techniques else ()
    _check(example)
    return msgspec.structs.replace(example, techniques=techniques, spans=spans, scores=None)


def _technique(label: str, names: Mapping[str, str]) -> str | None:
    """Return our name for a technique; None for 'no technique' and those outside our twenty."""
    label = names.get(label, label)
    name = re.sub(r"\W+", "_", label.strip().lower())
    if name in TECHNIQUES:
        return name
    if name == "no_technique" or label.startswith("other:"):
        return None
    if "|" not in label:
        for words, ours in _SHARED_TASK_WORDS.items():
            if words in name:
                return ours
    raise ValueError(f"{label!r} is not one of the techniques ({', '.join(TECHNIQUES)})")


def _check(example: Example) -> None:
    if unknown := set(example.themes or ()) - set(THEMES):
        raise ValueError(f"{min(unknown)!r} is not one of the themes ({', '.join(THEMES)})")
    if example.stance is not None and example.stance not in STANCES:
        raise ValueError(f"{example.stance!r} is not one of the stances ({', '.join(STANCES)})")
    marked: list[Span | Extent] = [
        *(example.spans or ()),
        *(example.targets or ()),
        *(example.entities or ()),
    ]
    for span in marked:
        if not 0 <= span.start < min(span.end, len(example.text)):
            raise ValueError(
                f"the span {span.start}-{span.end} is not within the text's "
                f"{len(example.text)} characters"
            )
