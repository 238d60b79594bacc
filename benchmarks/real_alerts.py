"""Replay the real streams, and list every alert that the default rules raise on them.

Takes about five minutes on two cores. Give a folder to keep the stores in; a stream whose store is
already there is not replayed.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.stores import REPLAYS, replayed
from tocsin.analysis.alerts.explanation import explain
from tocsin.analysis.alerts.judging import Judge, closed_until
from tocsin.analysis.alerts.rules import rules_of
from tocsin.config.alerts import AlertSettings
from tocsin.inference.analyser import LocalAnalyser
from tocsin.storage.sqlite import SqliteStore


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
    for name in REPLAYS:
        store = SqliteStore(replayed(folder, name))
        print(f"\n## {name}", flush=True)
        report(store)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
