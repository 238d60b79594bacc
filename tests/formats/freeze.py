"""Keeps a store and settings as this version writes them: `python -m tests.formats.freeze`.

Every post is invented, and every analysis is made to order, so nothing depends on a model.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from tests.analysis.claims import saying
from tests.formats.reading import KEY, POSITIONS, STATES, contents
from tests.making import analysis, at, coverage, deletion, post, write
from tocsin.analysis.alerts.episodes import dismiss, stored_episodes
from tocsin.config.template import template
from tocsin.records import UNKNOWN_ORIGINAL, Cursor, Extent, Link, Span
from tocsin.storage.entries import Correction, Notes
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.sqlite.database import FORMAT

RULE = '\n[alerts.rules.doubters]\nkind = "threshold"\ntechnique = "doubt"\nposts = 10\n'
FILE = """\
id,time,author,text,lang
1,2026-03-02T00:10Z,ana,La clinique de Verrania ouvre à neuf heures #Santé,fr
,2026-03-02T00:20Z,bo,Un message sans numéro,fr
3,2026-03-02T00:30Z,cy,Un message qui sera oublié,fr
4,hier,dee,Un message sans date,fr
"""


def tocsin(*arguments):
    subprocess.run([sys.executable, "-m", "tocsin", *arguments], check=True)


def write_posts(store):
    claim = "Nobody tested the Reed fever jab in Verrania #NoJab"
    found = {
        "techniques": ("doubt",),
        "themes": ("unvaccinated",),
        "stance": "opposes",
        "scores": {"doubt": 0.9},
        "spans": (Span(0, 13, "doubt"),),
        "targets": (Extent(18, 32),),
        "entities": (Extent(36, 44),),
        "links": (Link("reed fever jab", "doubt", 0.8, (Extent(18, 32),)),),
    }
    tagged = {"hashtags": ("nojab",), "terms": ("fever",)}
    write(
        store,
        *(saying("jab", n, 1 + n / 100, text=claim, found=found, **tagged) for n in range(14)),
        post("expired", "An old rumour", -48),
        post("ar", "اللِّقاح متوفر في العيادة", 2, lang="ar", url="https://social.example/1"),
        post("edited", "The clinic opens at ten…", 2, edited_at=at(3), truncated=True),
        (post("corrected", "Do they know anything?", 2), analysis("smears")),
        post("repost", claim, 2, repost_of="0"),
        post("rt", f"RT @someone: {claim}", 2, repost_of=UNKNOWN_ORIGINAL),
        post("deleted", "Said in haste", 2),
        post("orphan", "Said in haste", 2, repost_of="deleted"),
        deletions=[deletion("deleted"), deletion(author="gone", lasting=True)],
        coverage=[coverage(0, 5, terms=("fever",)), coverage(7, 8, live=True)],
    )
    correction = Correction(techniques=("doubt",), themes=("confirmed",), stance="opposes")
    store.annotate({"test:corrected": Notes(correction=correction)})
    store.expire(at(0), text_before=at(-24))


def write_states(store):
    """Add the records that only a live source, a channel or a much larger store would leave."""
    positions = {
        "bluesky": {"host": "wss://jetstream.example/subscribe", "time": at(8)},
        "x": {"heard": at(8), "gaps": [(at(5), at(7))], "checked": at(1)}
        | {"month": "2026-03", "read": 41},
        "mastodon": {"host": "social.example", "newest": {"nojab": "109"}, "polled": at(8)},
    }
    cursors = [
        Cursor(source=name, position=encoded(place, POSITIONS[name]).decode())
        for name, place in positions.items()
    ]
    write(store, cursors=cursors)
    (episode,), (story,) = stored_episodes(store), store.states("narrative").values()
    dismiss(store, episode.id, "A drill")
    status = {"uri": "https://social.example/1", "seen": at(2), "due": at(3)}
    for kind, key, record in [
        ("delivery", episode.id, {"reached": ["0123456789abcdef"], "done": True}),
        ("narrative-retired", "earlier", json.loads(story.value)),
        ("mastodon/social.example", "109", status),
    ]:
        store.put_states(kind, {key: encoded(record, STATES[kind])})


def encoded(fields, shape):
    return msgspec.json.encode(msgspec.convert(fields, shape))


def main():
    kept = Path(__file__).with_name(str(FORMAT))
    if (kept / "tocsin.db.gz").exists():
        sys.exit(f"Format {FORMAT} is kept already, and must never be written again.")
    os.environ["TOCSIN_PSEUDONYM_KEY"] = KEY
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["TOCSIN_DATA"] = folder
        Path("tocsin.toml").write_text(template(["fever", "#nojab"]) + RULE, "utf-8")
        Path("posts.csv").write_text(FILE, "utf-8")
        with closing(SqliteStore(Path(folder))) as store:
            write_posts(store)
            tocsin("replay", "posts.csv")
            tocsin("forget", "--author", "cy")
            write_states(store)
            expected = json.dumps(contents(store), ensure_ascii=False)
        kept.mkdir(exist_ok=True)
        (kept / "contents.json.gz").write_bytes(gzip.compress(expected.encode(), mtime=0))
        (kept / "tocsin.db.gz").write_bytes(gzip.compress(Path("tocsin.db").read_bytes(), mtime=0))
        for name in ("tocsin.toml", "posts.csv"):
            shutil.copy(name, kept)


if __name__ == "__main__":
    main()
