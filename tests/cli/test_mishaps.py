"""What goes wrong around a command gets one sentence, and loses nothing."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.making import post, write
from tests.servers.process import IS_ROOT, program, wait_for
from tocsin.analysis.monitor import LEASE_RECORD
from tocsin.cli.output import replacing
from tocsin.storage.store import Query

POSTS = 1500
STOPPED = "Stopped. Whatever was already saved is kept.\n"


@pytest.fixture
def posts():
    """A file that is quick to replay, since no model reads French."""
    rows = (
        f"{number},2026-03-02T09:{number // 60:02}:00Z,Vaccin {number}{' encore' * 70},fr\n"
        for number in range(POSTS)
    )
    Path("posts.csv").write_text("id,time,text,lang\n" + "".join(rows))
    return "posts.csv"


def stored(store):
    return store.count(Query()).totals()[()]


def sentence(result):
    (line,) = result.stderr.splitlines()
    return line


def files_up_to(size):
    limit = [program("prlimit", "stand in for a full disk"), f"--fsize={size}"]
    return ["env", "PYTHONDONTWRITEBYTECODE=1", *limit]  # It would cache modules cut short.


@contextmanager
def running(*arguments):
    command = [sys.executable, "-m", "tocsin", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == STOPPED
    assert process.returncode == 130


def test_a_replay_that_fills_the_disk_is_finished_by_running_it_again(tocsin, store, posts):
    write(store, post("earlier"))
    failed = tocsin("replay", posts, exits=1, under=files_up_to(700_000))
    assert "free some space" in sentence(failed)
    assert 1 <= (kept := stored(store)) < POSTS
    tally = json.loads(tocsin("replay", posts, "--json").stdout)
    assert (tally["added"], stored(store)) == (POSTS + 1 - kept, POSTS + 1)


def test_a_file_that_does_not_fit_leaves_the_old_one(tocsin, store):
    write(store, *map(post, range(400)))
    Path("out.csv").write_text("last week's")
    failed = tocsin("export", "-o", "out.csv", exits=1, under=files_up_to(40_000))
    assert "out.csv" in sentence(failed)
    assert [(path.name, path.read_text()) for path in Path().glob("out*")] == [
        ("out.csv", "last week's")
    ]


def test_a_file_that_is_replaced_stays_as_private_as_it_was():
    Path("out.csv").touch(0o600)
    with replacing(Path("out.csv")) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_a_read_only_folder_is_named(tocsin, store, posts):
    obey = IS_ROOT and [program("setpriv", "obey permissions"), "--bounding-set=-dac_override"]
    store.close()
    Path("data").chmod(0o500)
    assert "cannot be written" in sentence(tocsin("search", exits=1, under=obey or ()))
    failed = tocsin("replay", posts, "--data", "data/new", exits=1, under=obey or ())
    assert "cannot hold a store (Permission denied)" in sentence(failed)


@pytest.mark.parametrize(
    "command", ["search", "forget x:1", "rejects", "serve --port 0", "alerts list"]
)
def test_a_mistyped_folder_is_not_made_into_a_store(tocsin, command):
    failed = tocsin(*command.split(), "--data", "dtaa", exits=1)
    assert sentence(failed).startswith("There is no store in dtaa")
    assert not Path("dtaa").exists()


def test_ctrl_c_during_a_replay_keeps_what_was_stored(store, posts):
    with running("replay", posts, "--speed", "1") as replay:
        seen = wait_for(lambda: stored(store))
        interrupt(replay)
    assert seen <= stored(store) < POSTS
    assert store.state(*LEASE_RECORD) is None


def test_ctrl_c_after_a_replay_keeps_it_all(store, posts):
    lease = b'{"holder": "one that keeps the catch-up waiting", "expires": "2999-01-01T00:00:00Z"}'
    store.swap_state(*LEASE_RECORD, lease, None)
    with running("replay", posts) as replay:
        assert replay.stdout.readline().startswith(f"Read {POSTS:,}, stored {POSTS:,}")
        assert any(line.startswith("Waiting") for line in replay.stderr)
        interrupt(replay)
    assert stored(store) == POSTS


def test_a_port_in_use_is_named_and_ctrl_c_stops_its_server(tocsin, store):
    with running("serve", "--port", "0") as first:
        port = first.stderr.readline().strip().rpartition(":")[2]
        assert f"Port {port} is in use" in sentence(tocsin("serve", "--port", port, exits=1))
        interrupt(first)


def test_ctrl_c_during_start_up_is_known_however_a_library_wraps_it(tocsin):
    # The working folder comes first on the path, so this is imported in the library's place.
    Path("typer.py").write_text(
        "try:\n    raise KeyboardInterrupt\nfinally:\n    raise ImportError('It did not load.')"
    )
    assert tocsin("search", exits=130).stderr == STOPPED


def test_an_argument_that_is_not_utf_8_is_named(tocsin, store):
    assert "is garbled" in sentence(tocsin("forget", "caf\udce9", exits=1))


def test_help_loads_nothing_heavy(tocsin):
    imports = tocsin("--help", under=["env", "PYTHONPROFILEIMPORTTIME=1"]).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert loaded & {"typer", "rich.console", "numpy", "pydantic"} == {"typer"}
