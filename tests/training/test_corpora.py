import json
from pathlib import Path

import pytest

from tocsin.errors import InputError
from tocsin.records import Span
from tocsin.training.corpora import Example, read_examples

FILE = Path("labels.json")


def test_shared_task_files_are_read_under_our_names():
    span = {"start": 0, "end": 4, "technique": "Name calling/Labeling", "text_fragment": "Fool"}
    records = [
        {"id": 7, "text": "Fools", "labels": [span]},
        {"id": 8, "text": "b", "labels": ["Appeal to fear/prejudice", "Reductio ad hitlerum"]},
        {"id": 9, "text": "c", "labels": ["no technique"]},
    ]
    FILE.write_text(json.dumps(records, indent=2), "utf-8-sig")
    assert read_examples(FILE) == [
        Example(
            id="7", text="Fools", techniques=("name_calling",), spans=(Span(0, 4, "name_calling"),)
        ),
        Example(id="8", text="b", techniques=("appeal_to_fear", "reductio_ad_hitlerum")),
        Example(id="9", text="c", techniques=(), spans=()),
    ]


def test_a_file_with_no_spans_teaches_nothing_about_spans():
    FILE.write_text('{"text": "a", "techniques": []}\n{"text": "b", "techniques": ["doubt"]}')
    assert [example.spans for example in read_examples(FILE)] == [None, None]


def test_labels_can_be_kept_apart_from_their_texts():
    Path("texts.jsonl").write_text('{"id": "a", "text": "Words"}\n')
    FILE.write_text('\r\n{"ID": "a", "stance": "opposes"}\r\n')
    assert read_examples(FILE, Path("texts.jsonl")) == [
        Example(id="a", text="Words", stance="opposes")
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a", "techniques": ["sarcasm"]}', "'sarcasm' is not one of the techniques"),
        ('{"text": "a", "themes": ["weather"]}', "'weather' is not one of the themes"),
        ('{"text": "a", "spans": [{"start": 3, "end": 5, "technique": "doubt"}]}', "3-5"),
        ('{"techniques": []}', "text"),
        ("{", "not UTF-8 JSON"),
    ],
)
def test_a_bad_record_is_named_by_its_line(line, message):
    FILE.write_text(f'{{"text": "fine"}}\n{line}\n')
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        read_examples(FILE)
