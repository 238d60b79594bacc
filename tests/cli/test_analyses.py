import json
import re
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.analysis.claims import saying, track
from tests.making import coverage, write
from tocsin.analysis.monitor import Monitor
from tocsin.cli.analyses import app
from tocsin.errors import ConfigError
from tocsin.records import Link

HOSTILE = "\x1b[2J [bold]Vaccines</script><script>alert(1)</script> cause rare clots they say"


@pytest.fixture
def _posts(store):
    found = {
        "techniques": ("doubt",),
        "scores": {"doubt": 0.9},
        "links": (Link("pfizer", "doubt", 0.9, ()),),
    }
    write(
        store,
        *(saying("clots", n, 20 + n / 100, text=HOSTILE, found=found) for n in range(12)),
        *(saying("measles", f"m{n}", 21 + n) for n in range(4)),
        coverage=[coverage(0, 30), coverage(40, 48)],
    )
    track(store)


def run(*arguments):
    """Run a command in this process, which spares importing lifelines and Plotly again."""
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.usefixtures("_posts")
@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (["trends"], ["Casting doubt", "75", "·"]),
        (["narratives"], ["[bold]Vaccines", "coordinated", "measles"]),
        (["targets"], ["pfizer", "Casting doubt"]),
        (["survival", "--by", "Casting doubt"], ["at risk", "high", "Too few events to compare"]),
    ],
)
def test_each_command_prints_a_table_and_writes_a_chart(command, shown):
    table = run(*command, "--chart", "chart.html").stdout
    assert [text for text in shown if text not in table] == []
    assert "\x1b" not in table
    page = Path("chart.html").read_text("utf-8")
    assert "Plotly.newPlot" in page
    assert "<script>alert(1)" not in page


@pytest.mark.usefixtures("_posts")
def test_json():
    hours = records(run("trends", "--step", "1h", "--json"))
    assert [hours[hour]["posts"] for hour in (0, 20, 35)] == [0, 12, None]
    assert (hours[20]["counts"], hours[20]["shares"]) == ({"doubt": 12}, {"doubt": 1})

    (clots,) = records(run("narratives", "--coordinated", "--json"))
    assert (clots["authors"], clots["coordination"]["authors"]) == (12, 12)
    widest = records(run("narratives", "--sort", "authors", "--top", "1", "--json"))
    assert widest == [clots]
    assert clots["typical"]["text"] == HOSTILE
    (detail,) = records(run("narratives", clots["id"], "--json"))
    pfizer = {"name": "pfizer", "posts": 12, "authors": 12, "techniques": {"doubt": 12}}
    assert detail["targets"] == records(run("targets", "--json")) == [pfizer]
    assert "12 accounts posted near-identical text" in run("narratives", clots["id"]).stdout

    (study,) = records(run("survival", "--event", "dying-out", "--silence", "2h", "--json"))
    assert study["design"]["silence_seconds"] == 7200
    assert [(curve["subjects"], curve["events"]) for curve in study["curves"]] == [(2, 2)]


@pytest.mark.usefixtures("_posts")
def test_a_new_theme_counts_at_once_and_outlives_its_settings_file(tocsin):
    Path("mine.toml").write_text('[themes.rash]\nkeywords = ["measles"]')
    (story,) = records(run("narratives", "--config", "mine.toml", "--theme", "rash", "--json"))
    assert story["themes"] == {"rash": 1}
    assert "rash" in tocsin("trends", "--by", "theme").stdout


def test_themes_that_a_running_monitor_does_not_have_are_pointed_out(tocsin, store):
    Path("tocsin.toml").write_text('[themes.rash]\nkeywords = ["measles"]')
    monitor, stop = Monitor(store, list), threading.Event()
    monitor.round()
    running = threading.Thread(target=monitor.run, args=[stop])
    running.start()
    try:
        assert tocsin("targets", "--theme", "rash").stderr.count("restart it") == 1
    finally:
        stop.set()
        running.join()


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize("command", ["trends", "narratives", "targets", "survival"])
@pytest.mark.parametrize("flags", [[], ["--since", "2099-01-01"], ["--until", "1999-01-01"]])
def test_with_no_posts_a_command_says_so(command, flags):
    result = run(command, *flags, "--chart", "chart.html")
    assert re.search("Nothing matches|No matching post|no narratives", result.output)


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["trends", "--step", "0h"], "--step takes a duration"),
        (["narratives", "abc"], "No matching post is in a narrative 'abc'"),
        (["targets", "--chart", "posts.csv"], "name it posts.html"),
        (["survival", "--by", "rain"], "There is no theme or technique 'rain'"),
    ],
)
def test_a_mistake_gets_one_sentence(command, message):
    with pytest.raises(ConfigError, match=message):
        run(*command)
