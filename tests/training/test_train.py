"""Training a tiny encoder on a small problem, all the way to a model that users can load."""

import json
import random

import pytest
import transformers
from msgspec.structs import replace

from tocsin.inference.adapter import TorchEngine
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.loading import load_model
from tocsin.inference.manifest import Architecture
from tocsin.inference.model import Model
from tocsin.training import fitting
from tocsin.training.recipe import Corpus, Recipe
from tocsin.training.run import train

pytestmark = pytest.mark.comparison

FILLERS = "the clinic opens today and people come for a dose of care in town".split()  # noqa: SIM905
CUES = {"poison": "loaded_language", "sheeple": "name_calling"}
PROBE = "the people come for poison today"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with an untrained encoder and posts in which each cue word is a technique."""
    folder = tmp_path_factory.mktemp("training")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "unused", *FILLERS, *CUES]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder / "encoder")
    transformers.set_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(words), intermediate_size=64, **shape)
    transformers.BertModel(config).save_pretrained(folder / "encoder")

    dice = random.Random(0)
    with (folder / "posts.jsonl").open("w") as file:
        for _ in range(400):
            text = " ".join(dice.sample([*FILLERS, *CUES], 6))
            spans = [
                {"start": text.index(cue), "end": text.index(cue) + len(cue), "technique": name}
                for cue, name in CUES.items()
                if cue in text
            ]
            print(json.dumps({"text": text, "lang": "en", "spans": spans}), file=file)
    return folder


def recipe(folder, adapter_rank=None, **changes):
    base = Recipe(
        name="tiny",
        corpora=(Corpus(path=str(folder / "posts.jsonl"), hold_out=0.2),),
        architecture=Architecture(
            encoder=str(folder / "encoder"), adapter_rank=adapter_rank, lstm_size=16
        ),
        batch_tokens=64,
        learning_rate=3e-3,
    )
    return replace(base, **changes)


def marked(analysis):
    return [(span.technique, PROBE[span.start : span.end]) for span in analysis.spans]


def test_a_user_trains_a_model_and_evaluates_it(folder, tocsin):
    posts = folder / "posts.jsonl"
    flags = ["--encoder", folder / "encoder", "--epochs", 40, "--learning-rate", 3e-3]
    assert "loaded_language" in tocsin("train", posts, "--out", "mine", *flags).stdout
    rows = map(
        json.loads, tocsin("evaluate", posts, "--model", "mine", "--json").stdout.splitlines()
    )
    figures = {row["measure"]: row["value"] for row in rows}
    assert figures["techniques_micro"] > 0.9
    (analysis,) = LocalAnalyser("mine").analyse([PROBE], ["en"])
    assert analysis.model.startswith("mine@")
    assert (analysis.themes, analysis.entities) == ((), ())


def test_a_run_that_is_stopped_and_resumed_ends_with_the_same_model(folder, tmp_path, monkeypatch):
    plan = recipe(folder, epochs=2, vocabulary=5 + len(FILLERS) + len(CUES))
    unbroken = train(plan, tmp_path / "unbroken")
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    steps = []

    def stop_once(done, _):
        steps.append(done)
        if len(steps) == 55:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(plan, tmp_path / "resumed", stop_once)
    assert train(plan, tmp_path / "resumed", stop_once) == unbroken
    assert steps[54:57] == [55, 55, 56]


def test_an_adapter_runs_alike_on_both_engines_and_teaches_from_bare_text(folder, tmp_path):
    manifest = train(recipe(folder, adapter_rank=4, epochs=8, patience=8), tmp_path / "teacher")
    in_torch = Model(tmp_path / "teacher", manifest, TorchEngine(tmp_path / "teacher", "cpu"), 0)
    expected = in_torch.analyse([PROBE, "a much longer post, so that the probe is padded " * 3])[0]
    (in_onnx,) = load_model(tmp_path / "teacher").analyse([PROBE])
    assert marked(in_onnx) == marked(expected) == [("loaded_language", "poison")]
    assert in_onnx.scores["loaded_language"] == pytest.approx(
        expected.scores["loaded_language"], abs=0.02
    )

    posts = [json.loads(line) for line in (folder / "posts.jsonl").read_text().splitlines()]
    bare = tmp_path / "bare.jsonl"
    bare.write_text("\n".join(json.dumps({"text": post["text"]}) for post in posts))
    corpora = (
        Corpus(path=str(bare), hold_out=0),
        Corpus(path=str(folder / "posts.jsonl"), hold_out=1),
    )
    plan = recipe(folder, teacher=str(tmp_path / "teacher"), corpora=corpora, epochs=8, patience=8)
    train(plan, tmp_path / "student")
    assert marked(load_model(tmp_path / "student").analyse([PROBE])[0]) == marked(expected)
