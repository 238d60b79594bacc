import asyncio
import random
from datetime import timedelta
from itertools import accumulate

import pytest

from tests.making import at
from tocsin.ingest.files import silences
from tocsin.ingest.files.silences import Rhythm
from tocsin.ingest.files.source import FileSource, PacedSource
from tocsin.records import Coverage, Post


def arrivals(start, count, per_hour):
    chance = random.Random(count)
    return list(accumulate((chance.expovariate(per_hour) for _ in range(count)), initial=start))


def periods(hours):
    rhythm = Rhythm()
    for hour in random.Random(0).sample(hours, len(hours)):
        rhythm.add(at(hour))
    return rhythm.periods()


@pytest.mark.parametrize("per_hour", [0.1, 3, 60, 2000])
def test_chance_makes_no_gap_and_an_outage_does(per_hour):
    before = arrivals(0, 3000, per_hour)
    after = arrivals(before[-1] + max(100 / per_hour, 0.5), 3001, per_hour)
    assert periods(before + after) == [(at(one[0]), at(one[-1])) for one in (before, after)]


def test_a_surge_does_not_make_the_quiet_before_it_a_gap():
    quiet = arrivals(0, 300, 2)
    assert len(periods(quiet + arrivals(quiet[-1], 20_000, 1000))) == 1


def test_stray_old_posts_do_not_cover_the_years_between():
    found = periods([-30_000, -9000, *arrivals(0, 500, 10)])
    assert sum((end - start for start, end in found), timedelta()) < timedelta(days=3)


def test_dates_with_no_time_of_day_are_not_gaps():
    assert len(periods([24 * day for day in range(30)] * 50)) == 1


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(silences, "_MOST_BINS", 500)
    rhythm = Rhythm()
    for minute in [*range(5000), *range(8000, 9000)]:
        rhythm.add(at(minute / 60))
    assert len(rhythm._bins) <= 500
    assert rhythm.periods() == [(at(0), at(4999 / 60)), (at(8000 / 60), at(8999 / 60))]


HOURS = [*range(40), *range(9000, 9040)]
TABLE = "date,text\n" + "".join(f"{at(hour - 10_000)},{hour}\n" for hour in reversed(HOURS))


def test_flags_override_the_judgement(read):
    assert len(read(TABLE).coverage) == 2
    assert len(read(TABLE, gaps=False).coverage) == 1
    (mark,) = read(TABLE, covers=(at(1), at(2))).coverage
    assert (mark.start, mark.end) == (at(1), at(2))


def test_pacing_sorts_skips_gaps_and_never_covers_a_post_before_playing_it(tmp_path):
    (tmp_path / "posts.csv").write_text(TABLE)
    source = PacedSource(FileSource([tmp_path / "posts.csv"]), speed=3600 * 80)

    async def play():
        return [event async for chunk in source.read(None) for event in chunk]

    events = asyncio.run(play())
    assert [int(event.text) for event in events if isinstance(event, Post)] == HOURS
    covered = [at(-20_000)]
    for event in events:
        if isinstance(event, Coverage):
            covered.append(event.end)
        else:
            assert event.created_at > max(covered)
    assert max(covered) == at(HOURS[-1] - 10_000)
    assert len(set(covered)) > 3
