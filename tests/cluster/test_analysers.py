"""The contract of `Analyser`, in process and behind Triton."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.servers.process import LOOPBACK, free_ports
from tests.servers.triton import Triton
from tocsin.config.cluster import TritonSettings
from tocsin.errors import InputError, UnavailableError
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.loading import WEIGHTS
from tocsin.inference.triton import protocol
from tocsin.inference.triton.client import TritonAnalyser
from tocsin.records import EMBEDDING_SIZE
from tocsin.taxonomy import TECHNIQUES

TEXTS = [
    "Wake up! These murderous liars are poisoning your children 💉",
    "The clinic opens at nine.",
    "",
    "A NUL \0 inside, and at the end \0",
    "Vaccines. " * 600,
]


@pytest.fixture(params=["local", pytest.param("triton", marks=pytest.mark.cluster)])
def any_analyser(request, analyser):
    local = request.param == "local"
    return analyser if local else request.getfixturevalue("triton").start().analyser()


def test_each_text_gets_the_analysis_that_it_would_get_alone(any_analyser, analyser):
    analyses = any_analyser.analyse(TEXTS, ["en"] * len(TEXTS))
    for text, found in zip(TEXTS, analyses, strict=True):
        [alone] = analyser.analyse([text], ["en"])
        assert found.model == any_analyser.versions()["en"]
        assert (found.techniques, found.spans) == (alone.techniques, alone.spans)
        assert found.scores == pytest.approx(alone.scores, abs=0.002)
        assert len(found.embedding) == EMBEDDING_SIZE


def test_a_language_with_no_model_is_not_analysed(any_analyser):
    found = any_analyser.analyse(["สวัสดี", "Hello", "?"], ["th", "en", None])
    assert [one is not None for one in found] == [False, True, False]


def test_a_batch_may_be_empty_or_large(any_analyser):
    assert any_analyser.analyse([], []) == []
    langs = [*["th"] * 2 * protocol.MAX_BATCH, "en"]
    found = any_analyser.analyse(["Hello"] * len(langs), langs)
    assert [one is not None for one in found] == [lang == "en" for lang in langs]


def test_callers_at_once_get_their_own_answers(any_analyser):
    batches = [[f"Lie number {n}"] * (n + 1) for n in range(8)]

    def analyse(texts):
        return any_analyser.analyse(texts, ["en"] * len(texts))

    with ThreadPoolExecutor(len(batches)) as threads:
        assert list(threads.map(analyse, batches)) == list(map(analyse, batches))


def test_the_models_are_described(any_analyser, analyser):
    assert any_analyser.versions() == analyser.versions()
    assert any_analyser.unreliable() == analyser.unreliable()
    assert any_analyser.unreliable()["en"] <= set(TECHNIQUES)


@pytest.mark.cluster
@pytest.mark.comparison
def test_roberta_gives_the_same_behind_triton(tmp_path):
    langs = ["en"] * len(TEXTS)
    expected = LocalAnalyser("roberta").analyse(TEXTS, langs)
    with Triton(tmp_path, "--model", "roberta") as triton:
        found = triton.analyser().analyse(TEXTS, langs)
    assert found[0].model.startswith("roberta-en@")
    assert found[0].techniques
    assert [(one.spans, one.themes, one.stance) for one in found] == [
        (one.spans, one.themes, one.stance) for one in expected
    ]


def test_a_triton_that_is_down_is_unavailable():
    analyser = TritonAnalyser(TritonSettings(address=f"{LOOPBACK}:{free_ports(1)[0]}"))
    with pytest.raises(UnavailableError, match="Triton at"):
        analyser.analyse(["Hello"], ["en"])


@pytest.mark.cluster
def test_a_text_that_defeats_the_backend_is_the_callers_fault_alone(triton, monkeypatch):
    analyser = triton.start().analyser()
    with monkeypatch.context() as patch:
        column = protocol.column
        patch.setattr(protocol, "column", lambda _: column([b"\xff"]))
        with pytest.raises(InputError, match="UnicodeDecodeError"):
            analyser.analyse(["Hello"], ["en"])
    assert analyser.analyse(["Hello"], ["en"])[0]
    metrics = httpx.get(f"http://{LOOPBACK}:{triton.metrics_port}/metrics", trust_env=False)
    assert 'nv_inference_request_success{model="tocsin"' in metrics.text


@pytest.mark.cluster
def test_a_model_of_ones_own_is_served_from_the_repository(tmp_path, analyser):
    own = shutil.copytree(WEIGHTS / "compact-en", tmp_path / "own")
    with Triton(tmp_path, "--model", own) as triton:
        assert (triton.repository / "tocsin/1/trained").is_dir()
        assert triton.analyser().analyse(["Hello"], ["en"])[0].model == analyser.versions()["en"]


@pytest.mark.cluster
def test_triton_exits_when_its_backend_dies_so_that_it_can_be_restarted(triton):
    [server] = psutil.Process(triton.start().process.pid).children()
    [backend] = server.children()
    backend.kill()
    assert triton.process.wait(120) == 1
    assert "backend died" in triton.log.read_text()


def test_a_repository_is_rewritten_and_its_other_models_kept(tocsin, tmp_path):
    (other := tmp_path / "models/other").mkdir(parents=True)
    tocsin("triton", "models")
    tocsin("triton", "models", "--gpu", "--model", "compact")
    assert sorted(path.name for path in other.parent.iterdir()) == ["other", "tocsin"]
    assert "KIND_GPU" in (other.parent / "tocsin/config.pbtxt").read_text()
    assert "torch" in (other.parent / "tocsin/requirements.txt").read_text()


def test_a_folder_that_is_not_a_model_is_never_replaced(tocsin, tmp_path):
    (tmp_path / "tocsin-work/tocsin").mkdir(parents=True)
    assert "in the way" in tocsin("triton", "tocsin-work", exits=1).stderr


def test_triton_will_not_face_a_network_without_a_key(tocsin):
    assert "API_KEY" in tocsin("triton", "models", "--host", "0.0.0.0", exits=1).stderr
