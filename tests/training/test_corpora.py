import json
from pathlib import Path

import pytest

from tocsin.errors import InputError
from tocsin.records import Span
from tocsin.training.corpora import Example, read_examples
from tocsin.training.recipe import Corpus, Recipe
from tocsin.training.splits import read_splits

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


def test_a_later_corpus_relabels_a_post_within_its_own_scheme():
    def corpus(name, techniques, ids, **settings):
        posts = [{"id": n, "text": f"Post {n}", "techniques": techniques} for n in ids]
        Path(name).write_text(json.dumps(posts))
        return Corpus(path=name, hold_out=0.5, **settings)

    corpora = (
        corpus("first", ["doubt"], range(20)),
        corpus("again", [], range(5)),
        corpus("memes", ["slogans"], range(20), scheme="memes"),
        corpus("unlabelled", None, range(9)),
    )
    splits = read_splits(Recipe(name="any", corpora=corpora))
    ids = [sorted(int(one.id) for one in split.training + split.held_out) for split in splits]
    assert ids == [[*range(5, 20)], [*range(5)], [*range(20)], [*range(9)]]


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
