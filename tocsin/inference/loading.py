"""Finding a model by name or folder, and giving it an engine."""

import logging
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from tocsin.errors import ModelError, needs_extra
from tocsin.inference.engines import Engine, OnnxEngine
from tocsin.inference.manifest import GRAPH_FILE, Manifest, read_manifest
from tocsin.inference.model import Model

log = logging.getLogger(__name__)

WEIGHTS = Path(__file__).with_name("weights")
SHIPPED = {"compact": "compact-en", "roberta": "roberta-en"}


def model_folders(model: str) -> dict[str, Path]:
    """Return the folder that serves each language: the chosen model's, or else `compact`'s."""
    chosen = WEIGHTS / SHIPPED[model] if model in SHIPPED else Path(model).expanduser()
    if not chosen.is_dir():
        raise ModelError(
            f"There is no model {model!r}: give {' or '.join(SHIPPED)}, "
            "or a folder made by tocsin train."
        )
    folders = [*sorted(WEIGHTS.glob("compact-*")), chosen]
    return {read_manifest(folder).language: folder for folder in folders}


def load_model(folder: Path, *, scheme: int = 0, device: str = "cpu") -> Model:
    """Load the model in a folder. Only a model with an adapter can use a GPU."""
    manifest = read_manifest(folder)
    return Model(folder, manifest, _engine(folder, manifest, device), scheme)


def _engine(folder: Path, manifest: Manifest, device: str) -> Engine:
    if not manifest.architecture.adapter_rank:
        return OnnxEngine(folder / GRAPH_FILE)
    if device == "cpu":
        return OnnxEngine(_joined_graph(folder, manifest))
    with needs_extra("roberta"):
        from tocsin.inference.adapter import TorchEngine
    return TorchEngine(folder, device)


def _joined_graph(folder: Path, manifest: Manifest) -> Path:
    name = f"{manifest.version}-{manifest.format}.onnx"
    graph = user_cache_path("tocsin", ensure_exists=True) / name
    if graph.exists():
        return graph
    with needs_extra("roberta"):
        for package in ("torch", "transformers", "peft", "onnx"):
            if not find_spec(package):
                raise ModuleNotFoundError(name=package)
    log.info("Joining %s to %s; this happens once.", manifest.name, manifest.architecture.encoder)
    command = [sys.executable, "-m", "tocsin.inference.export", str(folder), str(graph)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)  # noqa: S603
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise ModelError(f"{manifest.name} could not be joined to its encoder: {cause}")
    return graph
