"""What a comparison runs: the methods, and the labelled posts that they all share."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tocsin.config.settings import overlaid
from tocsin.errors import ConfigError, InputError
from tocsin.records import Span
from tocsin.training.corpora import Example, read_examples
from tocsin.training.recipe import read_table
from tocsin.training.splits import sample
from tocsin.training.variant import Count, Share

METHODS = Path(__file__).with_name("methods.toml")
TEST_SHARE = 0.2

Name = Annotated[str, Meta(pattern=r"^[\w-]+$")]


class Method(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A recipe to train, or a model that is ready."""

    title: str
    base: str | None = None
    """The method that this one varies, and is set against."""
    recipe: dict[str, Any] = {}
    model: str | None = None
    """What `--model` would take."""
    training_time: str = "–"
    """What a ready model took to train."""
    reported: str = ""
    """Its paper's own figures."""


class Dataset(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Labelled posts to train on, and others to report on."""

    title: str
    train: str
    test: str | None = None
    """Without it, a fifth of `train` is set aside."""
    lines: bool = False
    """Take each line of a text as a post, with the techniques of the spans that touch it."""
    sample: Count | None = None
    """Train on this many posts, the same for every method."""
    hold_out: Share = 0.15
    """The share of the training posts that makes every choice: stopping, search and thresholds."""
    names: dict[str, str] = {}
    """Our names for techniques that the files call something else."""

    def read(self) -> tuple[list[Example], list[Example]]:
        """Return the training and the test posts, which have no text in common."""
        training = self._examples(self.train)
        if self.test:
            test = self._examples(self.test)
        else:
            test = sample(training, round(TEST_SHARE * len(training)))
        if len({bool(example.techniques) for example in test}) < 2:
            raise InputError(f"{self.title} needs test posts both with and without techniques.")
        tested = {example.text for example in test}
        return sample([one for one in training if one.text not in tested], self.sample), test

    def _examples(self, path: str) -> list[Example]:
        examples = read_examples(Path(path), names=self.names)
        if self.lines:
            examples = [line for example in examples for line in _lines(example)]
        return [example for example in examples if example.techniques is not None]


class Plan(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Every method is run on every dataset."""

    datasets: dict[Name, Dataset] = {}
    methods: dict[Name, Method]

    def recipe(self, name: str) -> dict[str, Any]:
        """Return a method's recipe, with all that it takes from its base."""
        method = self.method(name)
        return overlaid(self.recipe(method.base) if method.base else {}, method.recipe)

    def method(self, name: str) -> Method:
        """Return the method of a name that a user gave."""
        if name not in self.methods:
            raise ConfigError(
                f"There is no method {name!r}: give one of {', '.join(self.methods)}."
            )
        return self.methods[name]

    def __post_init__(self) -> None:
        names = list(self.methods)
        for place, (name, method) in enumerate(self.methods.items()):
            if method.base and method.base not in names[:place]:
                raise ValueError(f"the base of {name} must be a method that comes before it")


def read_plan(path: Path | None = None) -> Plan:
    """Return the papers' methods, with whatever a file adds to them or changes in them."""
    table = overlaid({"methods": read_table(METHODS)}, read_table(path) if path else {})
    try:
        return msgspec.convert(table, Plan)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path} is wrong: {error}.") from error


def _lines(example: Example) -> Iterator[Example]:
    if example.spans is None:
        return
    for line in re.finditer(r"\S.*\S", example.text):
        start, end = line.span()
        spans = tuple(
            Span(max(span.start, start) - start, min(span.end, end) - start, span.technique)
            for span in example.spans
            if span.start < end and start < span.end
        )
        yield Example(
            id=f"{example.id}:{start}",
            text=line[0],
            lang=example.lang,
            techniques=tuple(dict.fromkeys(span.technique for span in spans)),
            spans=spans,
        )
