"""Training a tiny encoder on a small problem, all the way to a model that users can load."""

import json

import pytest

from tests.training.small_problem import CUES, FILLERS, PROBE, recipe
from tocsin.errors import ModelError
from tocsin.inference.adapter import TorchEngine
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.loading import load_model
from tocsin.inference.manifest import read_manifest
from tocsin.inference.model import Model
from tocsin.training import fitting
from tocsin.training.recipe import Corpus
from tocsin.training.run import train
from tocsin.training.splits import read_splits
from tocsin.training.tagging import TaggingCourse

pytestmark = pytest.mark.comparison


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
    train(recipe(folder, adapter_rank=4, epochs=8, patience=8), tmp_path / "teacher")
    manifest = read_manifest(tmp_path / "teacher")
    in_torch = Model(tmp_path / "teacher", manifest, TorchEngine(tmp_path / "teacher", "cpu"), 0)
    expected = in_torch.analyse([PROBE, "a much longer post, so that the probe is padded " * 3])[0]
    (in_onnx,) = load_model(tmp_path / "teacher").analyse([PROBE])
    assert marked(in_onnx) == marked(expected) == [("loaded_language", "poison")]
    assert in_onnx.scores["loaded_language"] == pytest.approx(
        expected.scores["loaded_language"], abs=0.02
    )

    posts = [json.loads(line) for line in (folder / "posts.jsonl").read_text().splitlines()]
    bare = tmp_path / "bare.jsonl"
    bare.write_text("\n".join(json.dumps({"id": "", "text": post["text"]}) for post in posts))
    corpora = (
        Corpus(path=str(bare), hold_out=0),
        Corpus(path=str(folder / "posts.jsonl"), hold_out=1),
    )
    plan = recipe(folder, teacher=str(tmp_path / "teacher"), corpora=corpora, epochs=8, patience=8)
    train(plan, tmp_path / "student")
    assert marked(load_model(tmp_path / "student").analyse([PROBE])[0]) == marked(expected)


def test_a_run_can_go_on_from_an_earlier_one_of_the_same_shape(folder, tmp_path):
    def score(**changes):
        plan = recipe(folder, **changes)
        return fitting.average_precision(TaggingCourse(plan, read_splits(plan)))

    train(recipe(folder, epochs=3), tmp_path / "first")
    assert score(start_from="first") > 0.9 > score()
    with pytest.raises(ModelError, match="another architecture"):
        score(start_from="first", adapter_rank=4)
    with pytest.raises(ModelError, match="no finished training run"):
        score(start_from="nowhere")
