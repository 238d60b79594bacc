"""Replay the real streams, and list every alert that the default rules raise on them.

Takes about five minutes on two cores. Give a folder to keep the stores in; a stream whose store is
already there is not replayed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tocsin.analysis.alerts.explanation import explain
from tocsin.analysis.alerts.judging import Judge, closed_until
from tocsin.analysis.alerts.rules import rules_of
from tocsin.config.alerts import AlertSettings
from tocsin.inference.analyser import LocalAnalyser
from tocsin.storage.sqlite import SqliteStore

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


def report(store):
    settings, marks = AlertSettings(), store.coverage(None, None)
    judge = Judge(store, rules_of(settings), LocalAnalyser().unreliable())
    until = closed_until(marks, settings.grace, marks[-1].end)
    while judge.advance(until, marks):
        pass
    hours = sum((mark.end - mark.start).total_seconds() for mark in marks) / 3600
    print(f"{len(judge.episodes)} alerts in {hours:,.0f} covered hours")
    print(*filter(None, (rule.notice for rule in judge.readiness)), sep="\n")
    for episode in judge.episodes:
        evidence = explain(store, episode)
        print(f"- {episode.opened_at:%Y-%m-%d %H:%M} {episode.title}. {episode.summary}")
        print("   ", *evidence.words, *(f"#{tag}" for tag in evidence.hashtags))
        for entry in evidence.examples[:2]:
            print("    >", " ".join(entry.post.text.split())[:140])


def main(folder):
    for name, replay in REPLAYS.items():
        file, *flags = replay.split()
        if not (folder / name).exists():
            command = ["replay", STREAMS / file, *flags, "--data", folder / name]
            subprocess.run([sys.executable, "-m", "tocsin", *command], check=True)
        print(f"\n## {name}", flush=True)
        report(SqliteStore(folder / name))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
