import json
from datetime import datetime

import numpy as np
import pytest

from tests.analysis.alerts.scenes import campaign, everyday, raised
from tests.making import at, coverage, write
from tocsin.analysis.alerts.rules import rules_of
from tocsin.cli.counts import read_counts
from tocsin.config import load_settings
from tocsin.errors import ConfigError, InputError
from tocsin.ingest.files.layout import Layout

CLEAN = """series,time,total,count
a,2026-03-13T00:00:00Z,1200,30
a,2026-03-13T01:00:00Z,,
a,2026-03-13T03:00:00Z,0,0
"""


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_an_alert_is_listed_shown_and_judged(tocsin, store):
    (episode,) = raised(store, everyday(0, 130) + campaign(100, 108), [coverage(0, 130)])
    listed = tocsin("alerts", "list")
    assert episode.id in listed.stdout
    assert "'volume' is learning" in listed.stderr
    assert "Refuse the toxic needle" in tocsin("alerts", "show", episode.id).stdout

    tocsin("alerts", "dismiss", episode.id, "--reason", "Our own drill")
    (row,) = lines(tocsin("alerts", "list", "--json"))
    assert (row["status"], row["reason"]) == ("dismissed", "Our own drill")
    assert "no alert 'nope'" in tocsin("alerts", "ack", "nope", exits=1).stderr


def test_a_backtest_shows_what_the_monitor_would_raise_and_stores_nothing(tocsin, store):
    write(store, *everyday(0, 130), *campaign(100, 108), coverage=[coverage(0, 130)])
    (row,) = lines(tocsin("alerts", "backtest", "--json"))
    assert store.states("episode") == {}
    assert [row["id"]] == [episode.id for episode in raised(store, [], [])]


def test_a_counts_file_is_judged_series_by_series(tocsin, tmp_path):
    rows = [
        f"{name},{at(hour + shift).isoformat()},{'' if 150 < hour < 170 else 100},{count}"
        for name, shift, rise in (("calm", 0, 0), ("loud", 1000.5, 30))
        for hour in range(300)
        for count in [10 + hour % 3 + rise * (200 <= hour < 210)]
    ]
    (tmp_path / "counts.csv").write_text("\n".join(["series,time,total,count", *rows[::-1]]))
    command = ("alerts", "backtest", "--counts", "counts.csv", "--false-alarms", 0.2, "--json")
    (row,) = lines(tocsin(*command))
    assert (row["series"], datetime.fromisoformat(row["opened_at"])) == ("loud", at(1201.5))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        f"Weekly export\n\n{CLEAN.title()}\n,,,\n".replace("A,", "a,").encode(),
        CLEAN.replace("1200,30", '"1,200",30.0').replace(",,", ",NA,NA").encode(),
        CLEAN.replace("2026-03-13T", "13/03/2026 ").replace(":00Z", "").encode(),
        (CLEAN + CLEAN).encode(),
        CLEAN.replace("a,", "A ,", 1).replace("1200", "1.2E+03").encode(),
    ],
)
def test_counts_are_read_as_people_save_them(tmp_path, saved):
    (tmp_path / "counts.csv").write_bytes(saved)
    names, starts, total, count = read_counts(tmp_path / "counts.csv", Layout())
    assert (names, starts) == (["a"], [at(11 * 24)])
    np.testing.assert_array_equal(total[:, 0], [1200, np.nan, np.nan, 0])
    assert count[0, 0] == 30


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("a,b\n1,2\n", "needs a header"),
        (CLEAN.replace("count", "other"), "needs a header"),
        (CLEAN.replace("1200", "20"), "line 2 is wrong: its count, '30', is not from 0 up to"),
        (CLEAN.replace("30", "-3"), "'-3' is not a whole number"),
        (CLEAN.replace("30", "0.25"), "'0.25' is not a whole number"),
        (CLEAN.replace("03:00:00", "03:30:00"), "03:30 UTC in the series 'a' is not a whole"),
        (CLEAN.replace("03:00:00", "00:00:00"), "two rows that differ"),
        (CLEAN.replace("2026-03-13T", "03/04/2026 "), "--date-format dmy"),
        (CLEAN.replace("2026-03-13T01:00:00Z", "soon"), "line 3 is wrong: 'soon'"),
    ],
)
def test_wrong_counts_are_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "counts.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_counts(tmp_path / "counts.csv", Layout())


def rules_from(tmp_path, text):
    (tmp_path / "tocsin.toml").write_text(text)
    return rules_of(load_settings().alerts)


def test_a_rule_is_added_to_the_built_in_ones_which_can_be_changed(tmp_path):
    text = """
        [alerts.rules]
        volume.enabled = false
        techniques.false_alarms = 3
        ebola = { kind = "volume", term = "Ebola" }
    """
    techniques, silence, ebola = rules_from(tmp_path, text)
    assert (techniques.false_alarms, techniques.settings.each) == (3, ("theme", "term"))
    assert (silence.name, ebola.among.having["term"]) == ("silence", ("ebola",))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ('kind = "share", technique = "fibbing"', "rule 'mine' is wrong. There is no technique"),
        ('kind = "volume", share = 0.2', "a volume rule takes no share"),
        ('kind = "threshold"', "needs posts, or share"),
        ('kind = "volume", treshold = 3', "no setting alerts.rules.mine.treshold"),
    ],
)
def test_a_wrong_rule_is_refused(tmp_path, rule, cause):
    with pytest.raises(ConfigError, match=cause):
        rules_from(tmp_path, f"alerts.rules.mine = {{ {rule} }}")
