"""Batching, the batch step and the embedded runner, together."""

import asyncio

import pytest

from tests.making import analysis, at, post
from tocsin.errors import InputError, SourceError, UnavailableError
from tocsin.ingest.intake import Intake
from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.ingest.terms import Terms
from tocsin.records import Cursor
from tocsin.storage.store import CURSORS, Query
from tocsin.stream import batching, embedded
from tocsin.stream.step import BatchStep


class Scripted:
    """A source that yields its lists, raises its errors and waits on its events."""

    def __init__(self, *script, name="scripted"):
        self.name, self.script, self.yielded = name, script, 0

    async def read(self, position):
        for step in self.script:
            if isinstance(step, Exception):
                raise step
            if isinstance(step, asyncio.Event):
                await step.wait()
            else:
                self.yielded += 1
                yield step


class Counting:
    """An analyser for English that remembers what it was asked."""

    def __init__(self, version="test@1", outages=0):
        self.version, self.outages, self.texts = version, outages, []

    def analyse(self, texts, langs):
        if self.outages:
            self.outages -= 1
            raise UnavailableError("Down.")
        self.texts += texts
        return [analysis(model=self.version) for _ in texts]

    def versions(self):
        return {"en": self.version}


def batches(*sources):
    return batching.batches(sources, Intake(Terms(), Pseudonyms("key")), {})


def run(store, analyser, *sources, on_written=lambda *_: None):
    asyncio.run(embedded.run(batches(*sources), BatchStep(analyser, store), on_written))


def stored(store):
    return {entry.post.id: entry for entry in store.scan(Query())}


def test_a_repeated_text_is_analysed_once(store):
    analyser = Counting()
    step = BatchStep(analyser, store)
    for numbers in ([1, 2], [3]):
        step.write(step.prepare([post(number, "Same words") for number in numbers]))
    assert analyser.texts == ["Same words"]
    assert [entry.analysis for entry in stored(store).values()] == [analysis()] * 3


def test_stored_work_is_done_again_only_by_a_new_model(store):
    analysers = [Counting(), Counting(), Counting("test@2")]
    for analyser in analysers:
        run(store, analyser, Scripted([post()]))
    assert [len(analyser.texts) for analyser in analysers] == [1, 0, 1]
    assert stored(store)["1"].analysis.model == "test@2"


def test_a_post_in_another_language_is_stored_as_not_analysed(store):
    run(store, Counting(), Scripted([post(text="ฉีดวัคซีนแล้ววันนี้", lang=None)]))
    assert (stored(store)["1"].post.lang, stored(store)["1"].analysis) == ("th", None)


def test_an_edit_that_matches_no_term_changes_a_stored_post_and_adds_none(store):
    step = BatchStep(Counting(), store)
    edits = [post(number, "edited", edited_at=at(1), only_if_stored=True) for number in (1, 2)]
    for posts in ([post(1)], edits):
        step.write(step.prepare(posts))
    assert [entry.post for entry in stored(store).values()] == [post(1, "edited", edited_at=at(1))]


def test_a_lone_post_is_written_without_waiting_for_a_full_batch(store):
    written = asyncio.Event()
    source = Scripted([post(1)], written, [post(2)])
    run(store, Counting(), source, on_written=lambda *_: written.set())
    assert list(stored(store)) == ["1", "2"]


def test_a_source_is_held_back_while_nothing_is_taken_from_the_queue():
    source = Scripted(*[[post()] * batching.BATCH_EVENTS] * 100)

    async def take_one():
        stream = batches(source)
        await anext(stream)
        await asyncio.sleep(0.05)
        await stream.aclose()

    asyncio.run(take_one())
    assert source.yielded <= batching.QUEUE_CHUNKS + 2


def test_an_outage_is_waited_out(store):
    source = Scripted([post(), Cursor(source="scripted", position="7")])
    run(store, Counting(outages=2), source)
    assert stored(store)["1"].analysis == analysis()
    assert store.state(CURSORS, "scripted").value == b'"7"'


def test_one_source_failing_does_not_stop_another(store):
    written = asyncio.Event()
    failing = Scripted([post(1)], SourceError("Bad key."), name="failing")
    with pytest.raises(SourceError, match="Bad key"):
        run(
            store,
            Counting(),
            failing,
            Scripted(written, [post(2)]),
            on_written=lambda *_: written.set(),
        )
    assert list(stored(store)) == ["1", "2"]


def test_what_was_read_before_an_error_is_kept(store):
    with pytest.raises(InputError):
        run(
            store,
            Counting(),
            Scripted([post()], InputError("Cut short.")),
            Scripted(asyncio.Event()),
        )
    assert list(stored(store)) == ["1"]
