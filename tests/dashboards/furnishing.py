"""A small store with something in every view: ten days, an outage, a campaign and its alert."""

import msgspec

from tests.making import analysis, at, coverage, post, write
from tocsin.analysis.alerts.episodes import Episode, Signal, save_episodes
from tocsin.analysis.alerts.status import Status, save_status
from tocsin.analysis.narratives.stories import ACTIVE, Story
from tocsin.records import Extent, Link, Reject, Span
from tocsin.storage.entries import Notes
from tocsin.storage.store import Query

OUTAGE = range(150, 156)
CAMPAIGN = range(230, 238)
CLAIM = "Calderix poison will kill your children"
HOSTILE = '<script>window.broken = 1</script><img src=x onerror="window.broken = 1"> $x$'
ARABIC = "😷👨‍👩‍👧 اللقاح سم قاتل لأطفالكم"


def campaign_post(hour, number):
    text = f"{CLAIM} #stop says @nurse_{number} at https://example.org/{number} {HOSTILE}"
    found = analysis(
        "loaded_language",
        "appeal_to_fear",
        themes=("vaccinated",),
        stance="opposes",
        scores={"vaccinated": 0.9},
        spans=(Span(9, 25, "loaded_language"), Span(16, 39, "appeal_to_fear")),
        links=(Link("calderix", "appeal_to_fear", 0.8, (Extent(0, 8),)),),
        embedding=bytes([number + 1, hour]) * 64,
    )
    fields = {"author": f"c{hour}-{number}", "hashtags": ("stop",)}
    id_ = f"9{hour}000000{number}"
    return post(id_, text, hour + number / 10, url=f"https://example.org/{id_}", **fields), found


def furnish(store):
    hours = [hour for hour in range(240) if hour not in OUTAGE]
    usual = [
        (post(f"u{hour}", hours=hour, author=f"a{hour}"), analysis(*["doubt"] * (hour % 4 == 0)))
        for hour in hours
    ]
    campaign = [campaign_post(hour, number) for hour in CAMPAIGN for number in range(5)]
    start = ARABIC.index("سم")
    arabic = analysis("loaded_language", spans=(Span(start, start + 7, "loaded_language"),))
    write(
        store,
        *usual,
        *campaign,
        (post("ar", ARABIC, 200.5, lang="ar"), arabic),
        (post("th", "วัคซีน", 201.5, lang="th"), None),
        post("rt", "=1+1 is all the proof I need", 202.5, repost_of="u1"),
        coverage=[coverage(0, OUTAGE.start, live=True), coverage(OUTAGE.stop, 240, live=True)],
        rejects=[Reject(source="test", where="line 7", reason="Not JSON.", raw="{", seen_at=at())],
    )
    keys = [one.key for one, _ in campaign]
    store.annotate(dict.fromkeys(keys, Notes(narrative="n1")))
    story = Story(first_seen=at(230), last_seen=at(238), centre=b"", sample=keys[:8])
    store.put_states(ACTIVE, {"n1": msgspec.json.encode(story)})
    signal = Signal(
        series="appeal_to_fear",
        since=at(CAMPAIGN.start),
        until=at(CAMPAIGN.stop),
        technique="appeal_to_fear",
        among=Query().originals(),
        observed=40,
        expected=2,
        total=48,
    )
    surge = Episode(
        id="abc1", rule="techniques", kind="share", opened_at=at(231), signals=(signal,)
    )
    save_episodes(store, [surge])
    save_status(store, Status(judged_until=at(240)))
    return store


PAGES = (
    *("/", "/trends", "/alerts", "/alerts/abc1", "/narratives"),
    *("/narratives/n1", "/targets", "/survival", "/posts", "/analyse", "/glossary", "/rejects"),
    "/api",
)
