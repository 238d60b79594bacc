"""A whole cluster for one test or benchmark: a topic, a store, workers, and a feed of events."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.servers.kafka import environment_of
from tests.servers.process import LOOPBACK, Server, free_ports, wait_for
from tocsin.errors import UnavailableError
from tocsin.storage.store import Query
from tocsin.stream.kafka import Kafka, reached
from tocsin.stream.producer import produce

POSTS = int(os.environ.get("TEST_POSTS", 240))


class Process(Server):
    """One of Tocsin's cluster processes, which is ready once its health endpoint answers."""

    def __init__(self, folder, *arguments, **variables):
        [port] = free_ports(1)
        self.url = f"http://{LOOPBACK}:{port}"
        super().__init__(
            f"tocsin {arguments[0]}",
            [sys.executable, "-m", "tocsin", *arguments],
            ready=self._answers,
            log=folder / f"{arguments[0]}-{port}.log",
            env=os.environ | {"TOCSIN_METRICS__PORT": str(port)} | variables,
        )

    def get(self, path, **options):
        return httpx.get(self.url + path, trust_env=False, timeout=120, **options)

    def metric(self, name, **labels):
        """Return the sum of a metric's samples that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.get("/metrics")


class Rig(ExitStack):
    """Workers find the store and Triton in the environment; `store` must be the same one."""

    def __init__(self, folder, settings, store):
        super().__init__()
        self.folder = folder
        self.store = store
        self.settings = settings
        self.kafka = self.enter_context(closing(Kafka(settings)))
        self.kafka.create_topics()
        self.workers = []

    def start(self, *arguments, **variables):
        variables = environment_of(self.settings) | variables
        return self.enter_context(Process(self.folder, *arguments, **variables))

    def worker(self, **variables):
        self.workers.append(self.start("worker", **variables))
        return self.workers[-1]

    @contextmanager
    def feeding(self):
        """Yield a function that hands a batch to the real producer, without waiting for it."""
        loop, queue = asyncio.new_event_loop(), asyncio.Queue()

        async def batches():
            while events := await queue.get():
                yield events

        def feed(events):
            loop.call_soon_threadsafe(queue.put_nowait, events)

        with closing(loop), closing(Kafka(self.settings)) as kafka, ThreadPoolExecutor(1) as thread:
            task = loop.create_task(produce(batches(), kafka, self.store, lambda _: None))
            producing = thread.submit(loop.run_until_complete, task)
            try:
                yield feed
                feed(None)
                producing.result()
            finally:
                loop.call_soon_threadsafe(task.cancel)

    def send(self, *events):
        with self.feeding() as feed:
            feed(list(events))

    def settle(self, seconds=400):
        """Wait until the workers have committed all that is in the topic."""
        kafka = self.kafka

        def caught_up():
            for worker in self.workers:
                assert worker.running or not worker.process, worker.log.read_text()
            with suppress(UnavailableError):
                done = kafka.committed(kafka.topic, self.settings.group)
                return reached(done, kafka.ends(kafka.topic))

        wait_for(caught_up, "the workers to catch up", seconds)

    def count(self):
        return int(self.store.count(Query()).values.sum())

    def entries(self, expected):
        """Return the stored entries, once searches show as many as expected."""
        with suppress(TimeoutError):
            wait_for(lambda: self.count() == expected)
        return list(self.store.scan(Query()))
