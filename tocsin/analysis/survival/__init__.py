"""Time to event: how soon narratives or hashtags take off, or die out."""

from tocsin.analysis.survival.design import Design, Event, Subjects, split_named
from tocsin.analysis.survival.estimates import Comparison, Curve
from tocsin.analysis.survival.studies import Studies, Survival

__all__ = [
    "Comparison",
    "Curve",
    "Design",
    "Event",
    "Studies",
    "Subjects",
    "Survival",
    "split_named",
]
