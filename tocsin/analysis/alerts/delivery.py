"""Sending alerts through Apprise: each to every channel, again and again until it arrives."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import msgspec

from tocsin.analysis.alerts.episodes import EPISODES, Episode, find_alert
from tocsin.analysis.alerts.messages import Message
from tocsin.config.alerts import AlertSettings
from tocsin.errors import ConfigError
from tocsin.storage.store import Store

log = logging.getLogger(__name__)

DELIVERIES = "delivery"
SENDER = "alert-sender"
LONGEST_WAIT_SECONDS = 300
PROMPT_TRIES = 4
"""A replay that has nothing else to do stays for this many tries; the rest are for the next run."""


class Delivery(msgspec.Struct, frozen=True):
    """How far an episode's message has got. The message itself is not kept."""

    reached: tuple[str, ...] = ()
    done: bool = False


class Channel:
    """One place that alerts go. It sends on a thread, so a slow one holds nothing up."""

    def __init__(self, url: str, number: int) -> None:
        import apprise

        self._apprise = apprise.Apprise()
        if not self._apprise.add(url):
            raise ConfigError(
                f"URL {number} in TOCSIN_ALERTS__NOTIFY is not one that Apprise can send to: "
                "write it as mailtos://user:password@host?to=a@b.org or json://host/path."
            )
        service = self._apprise[0]
        self.name = f"{service.service_name} (URL {number})"
        masked = service.url(privacy=True)  # type: ignore[no-untyped-call]
        self.key = hashlib.sha256(f"{number} {masked}".encode()).hexdigest()[:16]
        self.failures = 0
        self.due: datetime | None = None
        self._sending: tuple[str, threading.Thread, threading.Event] | None = None

    @property
    def busy(self) -> bool:
        """Whether a message is on its way, or its outcome has yet to be collected."""
        return self._sending is not None

    def send(self, message: Message) -> bool:
        """Try once, and say whether the message was taken."""
        return bool(self._apprise.notify(message.body, message.title, "warning", "text"))

    def start(self, id_: str, message: Message) -> None:
        """Try once, in the background."""
        arrived = threading.Event()

        def attempt() -> None:
            if self.send(message):
                arrived.set()

        thread = threading.Thread(target=attempt, name=SENDER, daemon=True)
        self._sending = id_, thread, arrived
        thread.start()

    def collect(self, now: datetime) -> str | None:
        """Return the episode whose message has just arrived, if one has."""
        if self._sending is None or self._sending[1].is_alive():
            return None
        (id_, _, arrived), self._sending = self._sending, None
        if arrived.is_set():
            self.failures, self.due = 0, None
            return id_
        wait = min(2**self.failures, LONGEST_WAIT_SECONDS)
        self.failures, self.due = self.failures + 1, now + timedelta(seconds=wait)
        log.warning("%s did not take alert %s. Trying again in %d s.", self.name, id_, wait)
        return None


def channels_of(settings: AlertSettings) -> list[Channel]:
    """Return the channels that are set, having checked their URLs' form. Nothing is sent."""
    urls = settings.notify.get_secret_value().split() if settings.notify else []
    return [Channel(url.rstrip(","), number) for number, url in enumerate(urls, 1)]


class Outbox:
    """The monitor's duty that delivers. What is still to send is in the store."""

    def __init__(
        self, store: Store, channels: Sequence[Channel], write: Callable[[Episode], Message]
    ) -> None:
        self._store, self._channels, self._write = store, channels, write
        self._pending = {
            id_: delivery
            for id_, state in store.states(DELIVERIES).items()
            if not (delivery := msgspec.json.decode(state.value, type=Delivery)).done
        }

    def add(self, id_: str) -> None:
        """Have an episode sent, unless it has been."""
        if self._store.swap_state(DELIVERIES, id_, msgspec.json.encode(Delivery()), None):
            self._pending[id_] = Delivery()

    def perform(self, now: datetime) -> bool:
        """Note what has arrived, and start on what is due."""
        for channel in self._channels:
            if id_ := channel.collect(now):
                self._arrived(id_, channel)
            waiting = self._waiting_for(channel)
            if waiting and not channel.busy and (channel.due is None or channel.due <= now):
                # Taking them in turn keeps one that is always refused from holding up the rest.
                episode = find_alert(self._store, waiting[channel.failures % len(waiting)]).episode
                channel.start(episode.id, self._write(episode))
        if prompt := any(
            c.failures < PROMPT_TRIES and self._waiting_for(c) for c in self._channels
        ):
            time.sleep(0.1)
        return prompt

    def _waiting_for(self, channel: Channel) -> list[str]:
        return [
            id_
            for id_, delivery in self._pending.items()
            if channel.key not in delivery.reached and self._store.state(EPISODES, id_)
        ]

    def _arrived(self, id_: str, channel: Channel) -> None:
        reached = (*self._pending[id_].reached, channel.key)
        delivery = Delivery(reached, done=all(one.key in reached for one in self._channels))
        self._store.put_states(DELIVERIES, {id_: msgspec.json.encode(delivery)})
        self._pending[id_] = delivery
        if delivery.done:
            del self._pending[id_]
