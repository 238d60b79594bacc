"""Files damaged at random. For a longer run: FUZZ_ROUNDS=5000 pytest THIS_FILE --timeout 0."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import zipfile
from functools import partial

import msgspec
import pytest

from tests.ingest.files import test_json, test_tables
from tests.ingest.files.test_real_samples import DATA
from tocsin.ingest.intake import Intake
from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.ingest.terms import Terms
from tocsin.records import Event

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "8"))

SPLINTERS = [bytes([byte]) for byte in b'"\n\r\t\0\x1a\xff\xd8,;|\\{}[]<>:-9 ']
SPLINTERS += [b"\xef\xbb\xbf", b"\\ud83d", b"&#0;", b"&#xD800;", b"9" * 30, b"E+400", "٣²".encode()]
VALUES = [None, True, 0, -1, 2**64, 1e308, float("nan"), "", " ", "²", "9" * 5000, "\ud83d", "\0"]
VALUES += ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", [], [None], [[]], {}, {"": 1}]

OWN = {f"table, {way}": saved for way, saved in test_tables.SAVED.items()}
OWN |= {f"JSON, {way}": saved for way, saved in test_json.SAVED.items()}
SHARED = {path.name: path for path in sorted(DATA.glob("formats/*"))}


def repacked(workbook, change=lambda name, member: member):
    """Leave out when a workbook was saved, so that a seed always does the same damage."""
    archive, file = zipfile.ZipFile(io.BytesIO(workbook)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for name in archive.namelist():
            if name != "docProps/core.xml":
                member = change(name, archive.read(name))
                copy.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def sample(name):
    if name in OWN:
        content = OWN[name] if isinstance(OWN[name], bytes) else OWN[name].encode()
        return repacked(content) if content.startswith(b"PK") else content
    content = SHARED[name].read_bytes()
    if name.endswith(".json"):
        return json.dumps(json.loads(content)[:3]).encode()
    return b"".join(content.splitlines(keepends=True)[:6])


def splintered(content, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(content) + 1)
        end = start + chance.choice([0, 0, 1, 1, 7, 60, len(content)])
        middle = chance.choice([b"", content[start:end] * 2, *chance.sample(SPLINTERS, 6)])
        content = content[:start] + middle + content[end:]
    return content


def retyped(value, chance):
    """Replace one value, at any depth, with something of another kind."""
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.1:
        return chance.choice(VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = retyped(value[key], chance)
    return value


def damaged(content, chance):
    if content.startswith(b"PK") and chance.random() < 0.7:
        names = zipfile.ZipFile(io.BytesIO(content)).namelist()
        victim = chance.choice([name for name in names if name.startswith("xl/")])
        return repacked(
            content, lambda name, member: splintered(member, chance) if name == victim else member
        )
    if content.startswith((b'{"', b'[{"')) and chance.random() < 0.7:
        values = map(json.loads, content.splitlines())
        return "\n".join(json.dumps(retyped(value, chance)) for value in values).encode()
    if chance.random() < 0.1:
        content = chance.choice([partial(gzip.compress, mtime=0), bz2.compress, lzma.compress])(
            content
        )
    return splintered(content, chance)


@pytest.mark.parametrize("name", [*OWN, *SHARED])
def test_a_damaged_file_gives_what_can_be_stored_or_a_reason(read, name):
    content, chance = sample(name), random.Random(name)
    for _ in range(ROUNDS // (4 if len(content) > 20_000 else 1)):
        outcome = read(damaged(content, chance), chance.choice(["posts", "posts.csv"]))
        reading = outcome.reading
        events = [*outcome.posts, *outcome.rejects, *outcome.deletions, *outcome.coverage]
        admitted = Intake(Terms(["-zzz"]), Pseudonyms("key")).admit(events)
        assert msgspec.json.decode(msgspec.json.encode(admitted), type=list[Event]) == admitted
        assert outcome.posts or reading.passed_over or reading.failure.encode()
        assert (len(outcome.posts), len(outcome.rejects)) == (reading.posts, reading.rejected)


@pytest.mark.parametrize("form", [",", ";", "\t", "JSON"])
def test_a_damaged_line_costs_no_other_and_never_vanishes(read, form):
    header = ["id", "date", "text", "lang"]
    texts = ["plain", 'a "b", c; d', "اللقاح آمن"] * 3
    rows = [[f"50000000000000001{n}", "2026-03-02", text, "en"] for n, text in enumerate(texts)]
    if form == "JSON":
        content = "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
    else:
        content = test_tables.table([header, *rows], delimiter=form)
    whole, chance = read(content).facts, random.Random(form)
    for _ in range(5 * ROUNDS):
        lines, place = content.encode().splitlines(), -chance.randint(1, len(rows))
        lines[place] = lines[place][:1] + splintered(lines[place][1:], chance)
        outcome = read(b"\n".join(lines))
        if place == -len(lines) and outcome.reading.failure:
            continue  # A file's first line shows its shape, so damage there may get it refused.
        assert set(outcome.facts) >= set(whole) - {whole[place]}, lines[place]
        assert len(outcome.posts) + len(outcome.rejects) >= len(rows), lines[place]
