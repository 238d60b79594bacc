"""The work of `tocsin classify`: texts in, lines of JSON out, and no store."""

from collections.abc import Sequence
from itertools import chain

from tocsin.analysis.export import labels_of
from tocsin.cli.output import print_json_lines, progress_bars, say
from tocsin.inference.language import language_of
from tocsin.ingest.files.reading import Text
from tocsin.ingest.files.source import FileSource, next_chunk
from tocsin.records import Analyser, Reject
from tocsin.stream.remembering import Memory


def classify_readings(source: FileSource, analyser: Analyser) -> None:
    """Print a line for each post, in order, and name each record that could not be read."""
    items = chain.from_iterable(reading.texts() for reading in source.readings)
    memory = Memory(analyser)
    with progress_bars() as bars:
        bar = bars.add_task("Classifying", total=None if source.progress is None else 1)
        while chunk := next_chunk(items):
            for item in chunk:
                if isinstance(item, Reject):
                    say(f"{item.source}: {item.where} was left out, as {item.reason}.")
            texts = [item for item in chunk if isinstance(item, Text)]
            print_json_lines(_classified(texts, memory))
            bars.update(bar, completed=source.progress)


def _classified(posts: Sequence[Text], memory: Memory) -> list[dict[str, object]]:
    pairs = [(post.text, language_of(post.text, post.lang)) for post in posts]
    found = memory.analyses(pair for pair in pairs if pair[0])
    return [
        {"id": post.id, "text": post.text, "lang": pair[1], **labels_of(found.get(pair))}
        for post, pair in zip(posts, pairs, strict=True)
    ]
