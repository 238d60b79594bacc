"""Settings for alert rules and their delivery."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from tocsin.config.section import Duration, Section

SILENT_AFTER = timedelta(minutes=15)
FEWEST_FALSE_ALARMS, MOST_FALSE_ALARMS = 0.001, 30.0

Kind = Literal["share", "volume", "threshold", "silence"]

_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], _OneOrMore]
FalseAlarms = Annotated[float, Field(ge=FEWEST_FALSE_ALARMS, le=MOST_FALSE_ALARMS)]

DEFAULT_RULES: dict[str, dict[str, Any]] = {
    "techniques": {"kind": "share", "each": ("theme", "term")},
    "volume": {"kind": "volume", "each": ("term",), "posts": 30},
    "silence": {"kind": "silence"},
}

_SLICE = {"technique", "theme", "term", "lang", "platform", "stance", "hashtag", "words", "each"}
_APPLY = {
    "share": {*_SLICE, "posts", "authors", "false_alarms", "ratio"},
    "volume": {*_SLICE, "posts", "authors", "false_alarms", "ratio"},
    "threshold": {*_SLICE, "posts", "authors", "share"},
    "silence": {"platform", "after"},
}


class RuleSettings(Section):
    """An `[alerts.rules.NAME]` table."""

    kind: Kind
    """share, volume, threshold or silence."""
    enabled: bool = True
    """Whether the rule runs."""
    technique: Names = ()
    """Each is a series. With none, a share rule takes all that the model marks reliably."""
    theme: Names = ()
    """Only posts with one of these themes."""
    term: Names = ()
    """Only posts collected under one of these terms."""
    lang: Names = ()
    """Only posts in one of these languages."""
    platform: Names = ()
    """Only these platforms."""
    stance: Names = ()
    """Only posts with one of these stances."""
    hashtag: Names = ()
    """Only posts with one of these hashtags."""
    words: str = ""
    """Only posts with all these words or "phrases", whatever they were collected under."""
    each: Annotated[tuple[Literal["theme", "term", "stance"], ...], _OneOrMore] = ()
    """Besides the whole, watch each theme, term or stance by itself."""
    false_alarms: FalseAlarms | None = None
    """This rule's own false alarms a month."""
    ratio: float | None = Field(default=None, ge=1.1, le=1000)
    """The least rise worth an alert. Unset: 1.5 times a share's odds, 3 times a volume."""
    posts: int | None = Field(default=None, ge=1)
    """The fewest posts for an alert; for a threshold, in an hour. Unset: 5, and 10 for a volume."""
    share: float | None = Field(default=None, gt=0, le=1)
    """For a threshold: the technique's share of an hour's posts, such as 0.3."""
    authors: int = Field(default=5, ge=1)
    """The fewest accounts that can raise an alert between them."""
    after: Duration = SILENT_AFTER
    """For a silence: how long a source may go unheard."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if idle := sorted(self.model_fields_set - _APPLY[self.kind] - {"kind", "enabled"}):
            raise ValueError(f"a {self.kind} rule takes no {' or '.join(idle)}")
        if self.kind == "threshold" and not (self.posts or self.share):
            raise ValueError("a threshold rule needs posts, or share, or both")
        if self.share and not self.technique:
            raise ValueError("a share is of a technique, so name one")
        return self


class AlertSettings(Section):
    """The `[alerts]` table."""

    false_alarms: FalseAlarms = 1.0
    """The false alarms a month that each rule may raise, shared out over all its series."""
    grace: Duration = timedelta(minutes=5)
    """How long after an hour's end its posts may still arrive and be judged with it."""
    notify: SecretStr | None = None
    """Apprise URLs that alerts are sent to, with spaces between them."""
    notify_replays: bool = False
    """Send the alerts that files raise too, and not only those from live sources."""
    examples: int = Field(default=3, ge=0, le=5)
    """The posts that a message quotes. A deletion cannot reach a message that has been sent."""
    rules: dict[str, RuleSettings] = Field(default={}, validate_default=True)
    """Rules, by name. techniques, volume and silence are built in: name one to change it."""

    @field_validator("rules", mode="before")
    @classmethod
    def _with_defaults(cls, rules: Any) -> Any:
        if not isinstance(rules, dict):
            return rules
        return DEFAULT_RULES | {
            name: DEFAULT_RULES.get(name, {}) | rule if isinstance(rule, dict) else rule
            for name, rule in rules.items()
        }
