"""Stores for the other benchmarks: the real streams replayed, and stores of any size made of them.

A store that is already in the folder is used as it is.
"""

import subprocess
import sys
import zlib
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tocsin.analysis.alerts.episodes import Episode, Signal, save_episodes
from tocsin.analysis.following import Place, keep_place
from tocsin.analysis.narratives.stories import ACTIVE, RETIRED, stories_of
from tocsin.records import UNKNOWN_ORIGINAL, AnalysedPost, Coverage
from tocsin.storage.entries import Notes
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Batch, Query

STREAMS = Path(__file__).parents[2] / "shared" / "data" / "streams"
HEALTH_NEWS = (
    "health_news_2011_2015.txt.gz --no-header --id-column 1 --time-column 2 --text-column 3"
)
REPLAYS = {
    "ebola": f"{HEALTH_NEWS} --term ebola",
    "vaccine_burst": "vaccine_burst_2021_04.csv.gz",
    "pfizer": "pfizer_vaccination_tweets.csv.gz",
    "arabic_news": "arabic_covid_news_2020.csv.gz",
    "reddit": "reddit_vaccine_myths.csv.gz",
    "health_news": HEALTH_NEWS,
}
SEEDS = {"vaccine_burst": "x", "pfizer": "bluesky", "arabic_news": "bluesky", "reddit": "mastodon"}
"""The streams that are repeated, English and Arabic, short and long, and the platform of each."""
SIZES = {"hundred": 100, "ten_thousand": 10_000, "million": 1_000_000}
PERIOD = timedelta(days=30)
BATCH = 5000


def replayed(folder, name):
    """Return the folder of a real stream's store."""
    if not (folder / name).exists():
        file, *flags = REPLAYS[name].split()
        command = ["replay", STREAMS / file, *flags, "--data", folder / name]
        subprocess.run([sys.executable, "-m", "tocsin", *command], check=True)
    return folder / name


def repeated(folder, name):
    """Return the folder of a store of one of the `SIZES`, with 30 days of posts up to its making.

    It goes through the seeds lap after lap. Each lap has its own ids, narratives and rarer
    hashtags, and a word added to each text. Analyses are reused.
    """
    if (folder / name).exists():
        return folder / name
    (seeds, stories), size = _seeds(folder), SIZES[name]
    end = datetime.now(UTC)
    start, unfinished = end - PERIOD, folder / f"{name}.part"
    with closing(SqliteStore(unfinished)) as store:
        for lap, first in enumerate(range(0, size, len(seeds))):
            copies = [
                _copy(seed, lap, start + PERIOD * (number / size))
                for number, seed in enumerate(islice(seeds, size - first), first)
            ]
            kind = ACTIVE if first + 5 * len(seeds) >= size else RETIRED
            _write_lap(store, copies, stories, kind)
        marks = [
            Coverage(source=name, platform=name, start=start, end=end) for name in SEEDS.values()
        ]
        store.write(Batch(coverage=marks))
        keep_place(store, "narratives", Place(position=str(size), rewind=str(size)))
        save_episodes(store, [_surge(end)])
    return unfinished.rename(folder / name)


def _seeds(folder):
    """Return the streams' entries, each stream in order and spread evenly, and their narratives."""
    placed, stories = [], {}
    for name, platform in SEEDS.items():
        with closing(SqliteStore(replayed(folder, name))) as store:
            entries = list(store.scan(Query()))
            stories |= stories_of(store, ACTIVE)
        placed += [
            (number / len(entries), replace(entry, post=replace(entry.post, platform=platform)))
            for number, entry in enumerate(entries)
        ]
    return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])], stories


def _copy(entry, lap, when):
    post, narrative = entry.post, entry.notes.narrative
    known = post.repost_of not in (None, UNKNOWN_ORIGINAL)
    post = replace(
        post,
        id=f"{post.id}-{lap}",
        created_at=when,
        seen_at=when,
        text=f"{post.text} lap{lap}",
        author=post.author and f"{post.author}{lap % 8}",
        hashtags=tuple(
            tag if zlib.crc32(tag.encode()) % 3 else f"{tag}{lap}" for tag in post.hashtags
        ),
        repost_of=f"{post.repost_of}-{lap}" if known else post.repost_of,
    )
    return replace(entry, post=post, notes=Notes(narrative=narrative and f"{narrative}x{lap}"))


def _write_lap(store, entries, stories, kind):
    members = defaultdict(list)
    for first in range(0, len(entries), BATCH):
        some = entries[first : first + BATCH]
        store.write(Batch(posts=[AnalysedPost(entry.post, entry.analysis) for entry in some]))
        placed = [entry for entry in some if entry.notes.narrative]
        store.annotate({entry.post.key: entry.notes for entry in placed})
        for entry in placed:
            members[entry.notes.narrative].append(entry.post)
    records = {
        id_: replace(
            stories[id_.partition("x")[0]],
            first_seen=posts[0].created_at,
            last_seen=posts[-1].created_at,
            exemplars=[post.key for post in posts[:4]],
            sample=[post.key for post in posts[:16]],
        )
        for id_, posts in members.items()
    }
    store.put_states(kind, {id_: msgspec.json.encode(story) for id_, story in records.items()})


def _surge(end):
    signal = Signal(
        series="loaded_language",
        since=end - timedelta(hours=12),
        until=end,
        technique="loaded_language",
        among=Query().originals(),
        observed=900,
        expected=300,
        total=9000,
    )
    return Episode(id="surge", rule="share", kind="share", opened_at=end, signals=(signal,))
