"""The story as sources: its past all at once, and then its present as it happens."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count

from tocsin.ingest.demo.story import HOURS, OUTAGE, PLATFORM, Story
from tocsin.records import Coverage, Event

NAME = "demo"


class Past:
    """The story's ten days, and what little has followed them up to `until`."""

    name = NAME

    def __init__(self, story: Story, until: datetime) -> None:
        self._story = story
        self._until = until

    async def read(self, position: str | None) -> AsyncIterator[Sequence[Event]]:
        """Yield an hour at a time, and nothing at all for the outage."""
        for hour in range(HOURS + 1):
            start = self._story.start + timedelta(hours=hour)
            end = min(start + timedelta(hours=1), self._until)
            if hour not in OUTAGE:
                posts = [post for post in self._story.hour(hour) if post.created_at < end]
                yield [*posts, _heard(start, end)]


class Present:
    """New posts from `since` on, without end."""

    name = NAME

    def __init__(self, story: Story, since: datetime) -> None:
        self._story = story
        self._since = since

    async def read(self, position: str | None) -> AsyncIterator[Sequence[Event]]:
        """Yield quickly at first, to be seen; then at the story's pace, so as not to be a surge."""
        for number in count():
            await asyncio.sleep(min(1.5 + number**2 / 80, 60))
            now = datetime.now(UTC)
            yield [self._story.post(now), _heard(self._since, now)]


def _heard(start: datetime, end: datetime) -> Coverage:
    return Coverage(source=NAME, platform=PLATFORM, start=start, end=end, live=True)
