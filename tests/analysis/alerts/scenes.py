"""Streams with something going on in them, and the monitor's alert duty to run over them."""

import random

from tests.making import analysis, at, coverage, post, write
from tocsin.analysis.alerts.episodes import stored_episodes
from tocsin.analysis.alerts.rules import rules_of
from tocsin.analysis.alerts.watching import Watch
from tocsin.config.alerts import AlertSettings

LONG_AFTER = at(100_000)
CAMPAIGN_TEXT = "Refuse the toxic needle, neighbours #nojab"


def everyday(start, end, rate=12, doubt=0.1, name="day", model="test@1", **fields):
    """Return posts by many authors, of which a steady share cast doubt."""
    posts = []
    for hour in range(start, end):
        chance = random.Random(f"{name}{hour}")
        for number in range(rate + chance.randint(-2, 2)):
            id_, time = f"{name}-{hour}-{number}", hour + chance.random()
            found = analysis(*["doubt"] * (chance.random() < doubt), model=model)
            posts.append((post(id_, hours=time, author=id_, **fields), found))
    return posts


def campaign(start, end, rate=10, techniques=("doubt",), text=CAMPAIGN_TEXT, **fields):
    """Return copies of one text, each by another author unless one is given."""
    return [
        (
            post(
                id_, text, hour + number / rate, **{"author": id_, "hashtags": ("nojab",)} | fields
            ),
            analysis(*techniques, themes=("unvaccinated",)),
        )
        for hour in range(start, end)
        for number in range(rate)
        for id_ in [f"{'+'.join(techniques)}-{fields.get('platform')}-{hour}-{number}"]
    ]


def watch(store, outbox=None, unreliable=(), **settings):
    settings = AlertSettings(**settings)
    return Watch(store, settings, rules_of(settings), lambda: {"en": unreliable}, outbox)


def finish(duty, now=LONG_AFTER):
    while duty.perform(now):
        pass


def raised(store, posts, marks, **options):
    """Load a stream all at once, as a replay does, and return its episodes, oldest first."""
    write(store, *posts, coverage=marks)
    finish(watch(store, **options))
    return stored_episodes(store)[::-1]


def play(store, duty, posts, start, end, step=1):
    """Write a stream as a live source does, with the duty running after each step."""
    for hour in range(start, end, step):
        due = [one for one in posts if at(hour) <= one[0].created_at < at(hour + step)]
        write(store, *due, coverage=[coverage(hour, hour + step, live=True)])
        finish(duty, at(hour + step))
