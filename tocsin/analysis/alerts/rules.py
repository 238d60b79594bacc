"""Rules as the settings give them, checked and made ready to run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tocsin.analysis.alerts.detector import SHARE, VOLUME, Detector, Tuning
from tocsin.analysis.alerts.threshold import Threshold
from tocsin.analysis.filters import stored_name
from tocsin.config.alerts import AlertSettings, RuleSettings
from tocsin.errors import ConfigError
from tocsin.records import Coverage
from tocsin.storage.entries import Field
from tocsin.storage.store import Query
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

_TUNINGS = {"share": SHARE, "volume": VOLUME, "threshold": SHARE._replace(warm_up=0)}
_FILTERS = Field.PLATFORM, Field.LANG, Field.TERM, Field.THEME, Field.STANCE, Field.HASHTAG


@dataclass(frozen=True)
class Rule:
    """A rule, with its names as the store spells them."""

    name: str
    settings: RuleSettings
    among: Query
    """Originals only, so that no post can raise an alert by being reposted."""
    techniques: tuple[str, ...]
    themes: tuple[str, ...]
    """Every theme that there is."""
    false_alarms: float

    @property
    def tuning(self) -> Tuning:
        """What counts as a surge."""
        usual = _TUNINGS[self.settings.kind]
        ratio, posts = self.settings.ratio, self.settings.posts
        return usual._replace(ratio=ratio or usual.ratio, posts=posts or usual.posts)

    def detector(self) -> Detector | Threshold:
        """Return what judges the rule's series, with no history yet."""
        if self.settings.kind == "threshold":
            return Threshold(self.tuning.posts, self.settings.share or 0)
        return Detector(self.tuning, self.false_alarms, shared=True)

    def techniques_in(self, lang: str, unreliable: Mapping[str, Collection[str]]) -> Sequence[str]:
        """Return the techniques whose shares are watched in a language."""
        return self.techniques or [one for one in TECHNIQUES if one not in unreliable.get(lang, ())]

    def slices(self, marks: Sequence[Coverage]) -> Iterator[Query]:
        """Yield the slices to watch. Each platform has its own baselines, and its own outages."""
        wholes = [self.among]
        if self.settings.kind != "threshold":
            platforms = self.among.having.get(Field.PLATFORM) or {mark.platform for mark in marks}
            wholes = [self.among.where(Field.PLATFORM, name) for name in sorted(platforms)]
        terms = sorted({term for mark in marks for term in mark.terms})
        every = {"theme": self.themes, "term": terms, "stance": list(STANCES)}
        for whole in wholes:
            yield whole
            for name in self.settings.each:
                field = Field(name)
                yield from (whole.where(field, one) for one in whole.having.get(field, every[name]))


def rules_of(settings: AlertSettings, themes: Collection[str] = ()) -> list[Rule]:
    """Return the rules that are on. `themes` are the agency's own."""
    rules = []
    for name, rule in settings.rules.items():
        try:
            among = Query(words=rule.words).where(Field.KIND, "original")
            among.phrases()
            for field in _FILTERS:
                values = (stored_name(field, typed, themes) for typed in getattr(rule, field))
                among = among.where(field, *values)
            techniques = tuple(stored_name(Field.TECHNIQUE, typed) for typed in rule.technique)
        except ConfigError as error:
            raise ConfigError(f"The rule '{name}' is wrong. {error}") from error
        among = among.originals() if rule.kind == "share" or rule.share else among
        budget = rule.false_alarms or settings.false_alarms
        if rule.enabled:
            rules.append(Rule(name, rule, among, techniques, (*THEMES, *themes), budget))
    return rules
