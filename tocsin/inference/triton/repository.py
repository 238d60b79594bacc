"""Writing a model repository that holds all it serves: the backend, the code and the weights."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from tocsin.errors import ConfigError
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.loading import SHIPPED
from tocsin.inference.triton import protocol
from tocsin.inference.triton.protocol import Card

_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = ("msgspec", "onnxruntime", "platformdirs", "regex", "tokenizers")
_GPU_LIBRARIES = ("peft>=0.17", "torch>=2.8", "transformers>=5.0")
_OWN_MODEL = "trained"
_REQUIREMENTS = "requirements.txt"

_CONFIGURATION = """\
name: "{p.MODEL}"
backend: "python"
max_batch_size: {p.MAX_BATCH}
input [
  {{ name: "{p.TEXT}", data_type: TYPE_STRING, dims: [1] }},
  {{ name: "{p.LANG}", data_type: TYPE_STRING, dims: [1] }}
]
output [ {{ name: "{p.ANALYSIS}", data_type: TYPE_STRING, dims: [1] }} ]
dynamic_batching {{ max_queue_delay_microseconds: 2000 }}
instance_group [ {{ kind: {kind}, count: 1 }} ]
parameters {{ key: "{p.CARD}", value: {{ string_value: {card} }} }}
"""


def write_repository(folder: Path, model: str, *, gpu: bool) -> Card:
    """Write Tocsin's model into a repository, in place of any earlier one, and leave the rest."""
    target = folder / protocol.MODEL
    if target.exists() and not (target / "config.pbtxt").exists():
        raise ConfigError(f"{target} is in the way and is not a Triton model: give another folder.")
    analyser = LocalAnalyser(model)
    # A server on a CPU has no torch, so a model that must be joined to its encoder is joined here.
    versions = analyser.versions() if gpu else protocol.try_out(analyser)
    name = model if model in SHIPPED else _OWN_MODEL
    card = Card(name, "cuda" if gpu else "cpu", versions, analyser.unreliable())

    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, "new")
        shutil.copytree(_PACKAGE, draft / "1/tocsin", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(Path(__file__).with_name("backend.py"), draft / "1/model.py")
        if name == _OWN_MODEL:
            shutil.copytree(Path(model).expanduser(), draft / "1" / name)
        (draft / "config.pbtxt").write_text(_configuration(card), "utf-8")
        pins = [f"{library}=={version(library)}" for library in _LIBRARIES]
        (draft / _REQUIREMENTS).write_text("\n".join([*pins, *_GPU_LIBRARIES * gpu, ""]))
        if target.exists():
            target.rename(Path(scratch, "old"))
        draft.rename(target)
    return card


def requirements_of(folder: Path) -> list[str]:
    """Return the libraries that the server's Python needs for a repository, NumPy apart."""
    return (folder / protocol.MODEL / _REQUIREMENTS).read_text().split()


def _configuration(card: Card) -> str:
    kind = "KIND_GPU" if card.device == "cuda" else "KIND_CPU"
    quoted = json.dumps(msgspec.json.encode(card, order="sorted").decode(), ensure_ascii=False)
    return _CONFIGURATION.format(p=protocol, kind=kind, card=quoted)
