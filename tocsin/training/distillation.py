"""Learning from a larger model: its scores soften the labels, and stand in where there are none."""

from collections.abc import Sequence

from msgspec.structs import replace

from tocsin.errors import ModelError
from tocsin.inference.layout import SCHEME_LABELS
from tocsin.records import Analyser, Analysis
from tocsin.taxonomy import STANCES, THEMES
from tocsin.training.corpora import Example

TEACHER_SHARE = 0.5


def taught(examples: Sequence[Example], teacher: Analyser, language: str) -> list[Example]:
    """Return the examples with the teacher's view of each mixed in."""
    analyses = teacher.analyse([example.text for example in examples], [language] * len(examples))
    if None in analyses:
        raise ModelError(f"The teacher does not cover the language {language!r}.")
    return list(map(_blend, examples, filter(None, analyses)))


def _blend(example: Example, analysis: Analysis) -> Example:
    scores = {}
    for names, given in (
        (THEMES, example.themes),
        (STANCES, example.stance),
        (SCHEME_LABELS, example.techniques),
    ):
        share = 1.0 if given is None else TEACHER_SHARE
        for name in names:
            scores[name] = share * analysis.scores.get(name, 0) + (1 - share) * example.score(name)
    aspects = ["themes", "stance", "entities"]
    if example.techniques is None:  # Else the teacher's spans could contradict the labels.
        aspects += ["techniques", "spans", "targets"]
    gaps = {name: getattr(analysis, name) for name in aspects if getattr(example, name) is None}
    return replace(example, scores=scores, **gaps)
