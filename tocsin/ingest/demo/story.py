"""Making posts from `story.toml`: the same ten days every time, then more as they are wanted."""

import math
import random
import re
from collections import deque
from datetime import datetime, timedelta
from importlib.resources import files

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tocsin.records import Post

PLATFORM = "fiction"
HOURS = 240
OUTAGE = range(150, 157)
CAMPAIGN = range(222, 238)
"""Hours of the story."""

_POSTS_AN_HOUR = 36
_CAMPAIGN_POSTS = dict(
    zip(CAMPAIGN, (11, 19, 30, 41, 38, 33, 29, 21, 18, 14, 15, 12, 11, 9, 8, 6), strict=True)
)
_REPOSTS = 0.42
_NEWS_HOUR = 92

_CHOICE = re.compile(r"\{([^{}]*)\}")
_NAME = re.compile(r"\$([a-z]+)")
_NUMBER = re.compile(r"<(\d+)-(\d+)>")


class _Strand(Struct):
    texts: list[str]
    weight: float = 1
    days: tuple[float, float] | None = None

    def weight_at(self, hour: float) -> float:
        if self.days is None:
            return self.weight
        first, last = self.days
        through = min(max((hour / 24 - first) / (last - first), 0), 1)
        return self.weight * 4 * through * (1 - through)


class _Voice(Struct):
    weight: float
    strands: list[_Strand]
    lang: str = "en"


class _Script(Struct):
    names: dict[str, list[str]]
    voices: list[_Voice]
    campaign: _Strand


class Story:
    """Tells the outbreak that began at `start`."""

    def __init__(self, start: datetime) -> None:
        script = files(__package__).joinpath("story.toml").read_bytes()
        self._script = msgspec.toml.decode(script, type=_Script)
        self._random = random.Random(0)
        self._recent: deque[Post] = deque(maxlen=40)
        self.start = start

    def hour(self, hour: int) -> list[Post]:
        """Return the posts of one hour. Ask for the hours in order."""
        day = 1 + 0.55 * math.cos(2 * math.pi * hour / 24)
        news = 1 + 0.8 * math.exp((_NEWS_HOUR - hour) / 10) * (hour >= _NEWS_HOUR)
        growth = 0.8 + 0.4 * hour / HOURS
        usual = round(_POSTS_AN_HOUR * day * news * growth * self._random.uniform(0.85, 1.15))
        makers = [self.post] * usual + [self._planted] * _CAMPAIGN_POSTS.get(hour, 0)
        self._random.shuffle(makers)
        seconds = sorted(self._random.sample(range(3600), len(makers)))
        return [
            make(self.start + timedelta(hours=hour, seconds=second))
            for make, second in zip(makers, seconds, strict=True)
        ]

    def post(self, time: datetime) -> Post:
        """Return an everyday post, or a repost of a recent one."""
        author = f"resident{self._random.randrange(4000)}"
        if self._recent and self._random.random() < _REPOSTS:
            original = self._random.choice(self._recent)
            repost = self._written(time, author, original.text, original.lang)
            return replace(repost, repost_of=original.id)
        voices, hour = self._script.voices, (time - self.start) / timedelta(hours=1)
        (voice,) = self._random.choices(voices, [one.weight for one in voices])
        (strand,) = self._random.choices(voice.strands, [s.weight_at(hour) for s in voice.strands])
        self._recent.append(self._written(time, author, self._text(strand), voice.lang))
        return self._recent[-1]

    def _planted(self, time: datetime) -> Post:
        author = f"planted{self._random.randrange(160)}"
        return self._written(time, author, self._text(self._script.campaign), "en")

    def _written(self, time: datetime, author: str, text: str, lang: str | None) -> Post:
        return Post(
            id=str((time - self.start) // timedelta(milliseconds=1)),
            platform=PLATFORM,
            created_at=time,
            seen_at=time,
            text=text,
            lang=lang,
            author=author,
        )

    def _text(self, strand: _Strand) -> str:
        choose = self._random.choice
        text = _CHOICE.sub(lambda found: choose(found[1].split("|")), choose(strand.texts))
        text = _NAME.sub(lambda found: choose(self._script.names[found[1]]), text)
        text = _NUMBER.sub(lambda found: str(choose(range(int(found[1]), int(found[2]) + 1))), text)
        return " ".join(text.split())
