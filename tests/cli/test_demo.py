import re
import signal
import subprocess
import sys
import time

import httpx

from tests.making import at, post, write
from tocsin.analysis.alerts.episodes import stored_episodes
from tocsin.analysis.alerts.explanation import explain
from tocsin.analysis.coverage import covered_periods
from tocsin.analysis.periods import span_of
from tocsin.cli.demo import _claim
from tocsin.ingest.demo.story import CAMPAIGN, HOURS, OUTAGE
from tocsin.storage.entries import Field
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Query


def test_the_demo_raises_one_alert_and_goes_on_live_in_a_store_of_its_own(tmp_path):
    # The detector's blocks and rhythms follow the clock, so the story is given a fixed start.
    store = SqliteStore(tmp_path / "demo")
    _claim(store, tmp_path / "demo", at(HOURS))
    command = [sys.executable, "-m", "tocsin", "demo", "--data", "demo", "--no-open", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
        try:
            address = next(
                found[0] for line in demo.stderr if (found := re.search(r"http\S+", line))
            )
            assert httpx.get(address, timeout=60, trust_env=False).status_code == 200
            loaded = store.extent()
            while store.extent() == loaded:
                assert demo.poll() is None
                time.sleep(0.1)
        finally:
            demo.send_signal(signal.SIGINT)
        assert "Traceback" not in demo.stderr.read()

    def hour(time):
        return (time - span_of(store)[0]).total_seconds() / 3600

    (episode,) = stored_episodes(store)
    assert episode.kind == "share"
    assert hour(episode.opened_at) - CAMPAIGN.start in (1, 2)
    assert explain(store, episode).hashtags[0] == "stopreedvax"
    (_, lost), (found, _), _ = covered_periods(store.coverage(None, None))
    assert (hour(lost), hour(found)) == (OUTAGE.start, OUTAGE.stop)
    assert ("es",) in store.count(Query(analysed=False), by=[Field.LANG]).groups
    assert store.state("store", "fiction").value == b"true"
    assert not (tmp_path / "data").exists()
    store.close()


def test_the_demo_keeps_out_of_a_store_with_real_posts(tocsin, store, tmp_path):
    write(store, post())
    assert "holds real posts" in tocsin("demo", "--data", tmp_path / "data", exits=1).stderr
    assert store.states("store") == {}
