import email
import email.policy
import json
import re
import threading
from itertools import count

import pytest
from aiosmtpd.controller import Controller
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.alerts.scenes import campaign, everyday
from tests.making import at, coverage, write
from tests.servers.local import HttpServer
from tests.servers.process import free_ports, wait_for
from tocsin.analysis.alerts.delivery import DELIVERIES, SENDER, channels_of
from tocsin.analysis.alerts.messages import inert
from tocsin.cli.alerts import duties
from tocsin.cli.wiring import Parts
from tocsin.config import load_settings
from tocsin.errors import ConfigError

HOSTILE = (
    "<!channel> @everyone <b>toxic</b> [click](http://evil.example) *needle*\r\nBcc: a@b.example"
)


class Webhook(HttpServer):
    """Answers with each of its `refusals`, and then takes what it is sent."""

    def __init__(self):
        super().__init__()
        self.url = self.url.replace("http", "json")
        self.taken, self.refusals, self.answering = [], [], threading.Event()
        self.answering.set()

    def answer(self, call):
        self.answering.wait(200)
        if not self.refusals:
            self.taken.append(json.loads(call.body))
        call.reply({}, self.refusals.pop() if self.refusals else 200)


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


@pytest.fixture
def mailbox():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    [port], box = free_ports(1), Mailbox()
    controller = Controller(box, "127.0.0.1", port, ready_timeout=60, server_hostname="localhost")
    box.url = f"mailto://127.0.0.1:{port}?from=tocsin@agency.example&to=desk@agency.example"
    controller.start()
    yield box
    controller.stop()


def start_monitor(*urls):
    return duties(Parts(load_settings(alerts={"notify": " ".join(urls)})), notify=True)


def run_until(condition, running):
    """Run duties on a clock that is fast enough for every wait between tries to have passed."""
    hours = count(110)

    def round_():
        now = at(next(hours))
        for duty in running:
            if type(duty).__name__ != "Silence":
                duty.perform(now)
        return condition()

    wait_for(round_)


@pytest.fixture
def surge(store):
    posts = everyday(0, 110) + campaign(100, 108, text=HOSTILE)
    write(store, *posts, coverage=[coverage(0, 110, live=True)])


def delivery(store):
    (state,) = store.states(DELIVERIES).values()
    return json.loads(state.value)


@pytest.mark.usefixtures("surge")
def test_an_alert_reaches_mail_and_a_webhook_that_fails_at_first_once_each(store, webhook, mailbox):
    webhook.refusals = [500] * 1000
    running = start_monitor(webhook.url, mailbox.url)
    run_until(lambda: len(webhook.calls) > 2 and delivery(store)["reached"], running)
    wait_for(lambda: not any(one.name == SENDER for one in threading.enumerate()))
    webhook.refusals = [503] * 2  # The monitor restarts, and the webhook soon recovers.
    run_until(lambda: delivery(store)["done"], start_monitor(webhook.url, mailbox.url))

    (hook,), (mail,) = webhook.taken, mailbox
    assert hook["title"] == mail["Subject"] == "Tocsin: Surge in casting doubt on test (en)"
    assert mail["Bcc"] is None
    for text in (hook["message"], mail.get_body(["plain"]).get_content()):
        assert "toxic" in text
        assert "against" in text
        assert not re.search(r"[<>@*\[\]]|evil", text)
        assert re.findall(r"http\S+/alerts/", text) == ["http://127.0.0.1:8650/alerts/"]


@pytest.mark.usefixtures("surge")
def test_a_channel_that_hangs_holds_up_neither_the_monitor_nor_the_others(store, webhook, mailbox):
    webhook.answering.clear()
    running = start_monitor(f"{webhook.url}?rto=200", mailbox.url)
    run_until(lambda: mailbox, running)
    assert webhook.taken == []
    webhook.answering.set()
    run_until(lambda: delivery(store)["done"], running)
    assert len(webhook.taken) == 1


def test_the_test_command_says_whether_a_channel_works(tocsin, webhook, monkeypatch):
    monkeypatch.setenv("TOCSIN_ALERTS__NOTIFY", webhook.url)
    webhook.refusals = [500]
    assert "did not reach JSON (URL 1)" in tocsin("alerts", "test", exits=1).stderr
    assert json.loads(webhook.calls[0].body)["title"] == "Tocsin: a test"


def test_a_wrong_url_is_named_by_its_place_and_not_shown():
    with pytest.raises(ConfigError, match="URL 1 in TOCSIN_ALERTS__NOTIFY") as error:
        channels_of(load_settings(alerts={"notify": "nonsense://secret-token"}).alerts)
    assert "secret-token" not in str(error.value)


def test_a_replay_sends_only_when_asked(tocsin, webhook, tmp_path, monkeypatch):
    monkeypatch.setenv("TOCSIN_ALERTS__NOTIFY", webhook.url)
    (tmp_path / "tocsin.toml").write_text('alerts.rules.busy = { kind = "threshold", posts = 20 }')
    rows = (f"{at(number / 30).isoformat()},The clinic is open" for number in range(70))
    (tmp_path / "posts.csv").write_text("\n".join(["time,text", *rows]))
    assert "1 new alert" in tocsin("replay", "posts.csv", "--data", "quiet").stderr
    assert webhook.calls == []
    webhook.refusals = [500]
    tocsin("replay", "posts.csv", "--notify")
    assert [one["title"] for one in webhook.taken] == ["Tocsin: Limit passed for posts"]


@given(st.text(st.sampled_from(" \n\u202ea.:/@<>&*_`~[]()!#\\|hw") | st.characters()))
def test_no_text_can_mention_link_or_format(text):
    assert not re.search(r"[\n\r\u202e@<>&*_`~\[\]#\\|/]|[.:][a-z]", inert(text))
