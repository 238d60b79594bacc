"""Every method learns a small problem, and `tocsin compare` sets them side by side."""

import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
import transformers
from typer.testing import CliRunner

from tests.servers.process import skip
from tocsin.cli.commands import app
from tocsin.errors import ConfigError, ModelError
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.loading import WEIGHTS
from tocsin.inference.manifest import Architecture, read_manifest
from tocsin.records import Span
from tocsin.training.comparison import running
from tocsin.training.comparison.plan import Dataset, read_plan
from tocsin.training.papers import resampling
from tocsin.training.papers.features import cleaned
from tocsin.training.papers.graph_network import pairing
from tocsin.training.papers.two_encoders import TwoEncoders
from tocsin.training.papers.word_graphs import lexicon_of, parsed
from tocsin.training.variant import Graphs

pytestmark = pytest.mark.comparison

TRAINED = [name for name, method in read_plan().methods.items() if not method.model]


def run(*arguments):
    """Run a command in this process, which has the libraries loaded already."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def need_parser():
    if not find_spec(Graphs().parser):
        skip("spaCy's English model is not installed.")


@pytest.mark.parametrize("method", TRAINED)
def test_a_method_beats_the_majority_class(method, folder, monkeypatch):
    settings = ["epochs = 6", "learning_rate = 3e-3", "batch_tokens = 320"]
    if method.startswith("h-gin"):
        need_parser()
        settings[-1] = "batch_tokens = 1600"
    if method == "two-encoders":
        settings.append(f"variant.second_encoder = '{folder / 'encoder'}'")
    if method == "hyperband":
        settings.append("variant.search = { trials = 3, posts = 60 }")
    monkeypatch.setattr(resampling, "read_wordnet", lambda _: {"town": ["clinic"]})
    Path("quick.toml").write_text("\n".join(settings))

    flags = ["--method", method, "--recipe", "quick.toml", "--encoder", folder / "encoder"]
    run("train", folder / "posts.jsonl", "--out", "model", *flags)
    printed = run("evaluate", folder / "unseen.jsonl", "--model", "model", "--json")
    rows = {row["measure"]: row for row in map(json.loads, printed.splitlines())}
    posts = (folder / "unseen.jsonl").read_text().splitlines()
    marked = sum("technique" in post for post in posts) / len(posts)
    assert rows["any_accuracy"]["low"] > max(marked, 1 - marked)
    if method in ("lstm-crf", "plain"):
        assert any(read_manifest(Path("model")).switch_costs) == (method == "lstm-crf")


def test_a_comparison_fills_a_page_and_redoes_only_what_has_changed(folder, monkeypatch):
    shutil.copytree(WEIGHTS / "compact-en", "ours")
    Path("plan.toml").write_text("[methods.ours]\ntitle = 'Ours'\nmodel = 'ours'")
    page = Path("page.md")
    page.write_text("Before\n")
    tested, test = [], running._test
    monkeypatch.setattr(running, "_test", lambda *call: tested.append(call[0]) or test(*call))

    def compare():
        tested.clear()
        methods = [f"--method={name}" for name in ("features", "features-bayes", "ours")]
        run("compare", folder / "posts.jsonl", "--plan=plan.toml", "--page", page, *methods)
        return [Path(model).name for model in tested]

    assert compare() == ["features", "features-bayes", "ours"]
    page.write_text(text := page.read_text() + "After\n")
    assert text.startswith("Before\n")
    assert re.search(r"`features` \| \*\*Hybrid features, perceptron\*\* \| (0\.9|1\.0)", text)
    assert "| `features-bayes` − `features` |" in text
    assert (compare(), page.read_text()) == ([], text)

    manifest = Path("ours/model.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": "newer"}))
    assert compare() == ["ours"]

    detector = Path("runs/comparison/posts/features")
    assert "1–60" in run("evaluate", folder / "posts.jsonl", "--model", detector, "--by-length")
    with pytest.raises(ModelError, match="only tocsin evaluate"):
        LocalAnalyser(str(detector))


def test_training_time_includes_an_attempt_that_was_killed(monkeypatch):
    def killed(recipe, folder, on_progress):
        on_progress(1, 2)
        raise SystemExit

    monkeypatch.setattr(running.time, "process_time", iter([0, 30, 100, 105]).__next__)
    job = ({"name": "any", "corpora": []}, Path("model"), Path("seconds"))
    monkeypatch.setattr(running, "train", killed)
    with pytest.raises(SystemExit):
        running._train(*job)
    monkeypatch.setattr(running, "train", lambda *_: None)
    assert running._train(*job) == 35


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("", "Give a file of labelled posts"),
        ("[methods.plain]\nbase = 'plain'", "comes before it"),
        ("[datasets.a]\ntitle = 'A'", "train"),
        ("[datasets.'../a']\ntitle = 'A'\ntrain = 'a'", "plan.toml is wrong"),
    ],
)
def test_a_wrong_plan_is_explained(plan, message):
    Path("plan.toml").write_text(plan)
    with pytest.raises(ConfigError, match=message):
        run("compare", "--plan", "plan.toml")


def test_articles_are_cut_into_lines_and_no_test_post_is_trained_on():
    spans = [{"start": 5, "end": 13, "technique": "doubt|smears"}]
    Path("test.json").write_text(json.dumps([{"text": "Calm\nBad\n\nBad too", "spans": spans}]))
    Path("train.json").write_text(json.dumps([{"text": "Calm\nVery bad", "spans": spans}]))
    files = {"train": "train.json", "test": "test.json"}
    training, test = Dataset(title="A", lines=True, names={"doubt|smears": "doubt"}, **files).read()
    bad = (Span(0, 3, "doubt"),)
    assert {one.text: one.spans for one in test} == {"Calm": (), "Bad": bad, "Bad too": bad}
    assert [one.text for one in training] == ["Very bad"]


def test_cleaning_follows_the_paper():
    text = "@ann The 3 goverments are LYING!! #masks https://example.org/a"
    assert cleaned([text, "42"]) == ["govern lie mask", ""]


def test_each_graph_links_the_words_that_it_should():
    need_parser()
    texts = ["Doctors in London lied to voters.", "Rain fell."] * 2
    parses = parsed(texts, Graphs())
    lexicon = lexicon_of(parses)
    vectors = torch.eye(len(lexicon.rows)).numpy()
    vectors[lexicon.rows["voter"]] = vectors[lexicon.rows["london"]]
    sequence, semantic, syntactic = (
        {" ".join(parses[0].stems[node] for node in pair) for pair in edges.triu().nonzero()}
        for edges in torch.tensor(lexicon.graph(parses[0], Graphs().channels, vectors).edges)
    )
    assert len(sequence) == 6
    assert semantic == {"london voter"}
    assert syntactic == {"doctor london", "doctor lie", "lie voter"}


def test_coarsening_pairs_the_closest_nodes_and_leaves_the_others():
    chain = torch.tensor([1.0, 0.1, 1.0, 0.0]).diag(1)
    assert pairing((chain + chain.T)[None]).argmax(2).tolist() == [[0, 0, 2, 2, 4]]


def test_encoders_with_different_vocabularies_are_refused(folder):
    shutil.copytree(folder / "encoder", "other")
    transformers.BertTokenizer(vocab={"[UNK]": 0}).save_pretrained("other")
    with pytest.raises(ModelError, match="split text differently"):
        TwoEncoders(Architecture(encoder=str(folder / "encoder")), Architecture(encoder="other"))
