"""Settings for narratives and for the agency's own themes."""

import re
from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from tocsin.config.section import Duration, Section
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES


class NarrativeSettings(Section):
    """The `[narratives]` table."""

    similarity: float = Field(default=0.78, ge=0.4, le=1)
    """How like a narrative a post must be, in meaning and rare words. Higher: narrower stories."""
    coordination_authors: int = Field(default=10, ge=2)
    """Mark a narrative once this many accounts post near-identical text, reposts aside."""
    coordination_within: Duration = timedelta(minutes=10)
    """The time within which they must post it."""


class ThemeSettings(Section):
    """A `[themes.NAME]` table."""

    keywords: tuple[str, ...] = ()
    """Words, phrases and hashtags that give a post the theme. One that starts with - excludes."""
    examples: tuple[str, ...] = ()
    """A few posts, in English or Arabic. A post close in meaning to one of them has the theme."""
    similarity: float = Field(default=0.55, gt=0, le=1)
    """How close in meaning to an example a post must be."""

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not self.examples and all(word.strip().startswith("-") for word in self.keywords):
            raise ValueError("give it keywords to look for, or examples")
        return self


def _well_named(themes: dict[str, ThemeSettings]) -> dict[str, ThemeSettings]:
    for name in themes:
        if not re.fullmatch(r"\w[\w -]{0,59}", name):
            raise ValueError(f"name the theme {name!r} with up to 60 letters, digits, - and _")
        if re.sub("[ -]", "_", name.lower()) in THEMES | TECHNIQUES | STANCES:
            raise ValueError(f"{name!r} is built in, so give your theme another name")
    return themes


OwnThemes = Annotated[dict[str, ThemeSettings], AfterValidator(_well_named)]

_STARTERS = {
    "cause": "lab leak, bioweapon, man made, origin of the virus, wet market, 5g, plandemic, "
    "airborne, contagious, transmission, variant, variants, "
    "سلاح بيولوجي, مصدر الفيروس, انتقال العدوى, متحور, المتحور",
    "illness": "symptom, symptoms, fever, cough, rash, pneumonia, long covid, hospitalised, "
    "hospitalized, intensive care, death rate, just a flu, "
    "أعراض, الأعراض, حمى, الحمى, سعال, العناية المركزة",
    "treatment": "cure, cures, treatment, treatments, remedy, antiviral, antibiotics, ivermectin, "
    "hydroxychloroquine, side effects, clinical trial, "
    "علاج, العلاج, دواء, الدواء, أعشاب, آثار جانبية",
    "interventions": "lockdown, lockdowns, quarantine, curfew, mask, masks, mandate, mandates, "
    "vaccine passport, vaccine passports, travel ban, social distancing, contact tracing, "
    "إغلاق, الإغلاق, الحجر الصحي, حظر التجول, كمامة, الكمامات, التباعد",
    "information": "misinformation, disinformation, fake news, hoax, rumour, rumor, fact check, "
    "censored, censorship, cover up, conspiracy, mainstream media, "
    "شائعات, الشائعات, أخبار كاذبة, تضليل, مؤامرة",
}
STARTER_THEMES = {
    name: ThemeSettings(keywords=tuple(words.split(", "))) for name, words in _STARTERS.items()
}
"""Themes to begin with, under the five headings of WHO's taxonomy for social listening."""
