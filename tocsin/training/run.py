"""One training run, from a recipe to a model folder that `--model` accepts."""

import hashlib
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import safetensors.torch
import torch
import transformers
from msgspec.structs import replace
from tokenizers import Tokenizer

from tocsin.errors import ModelError
from tocsin.inference import manifest as files
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.export import export
from tocsin.inference.loading import load_model
from tocsin.inference.manifest import Manifest, Scheme
from tocsin.inference.network import Network
from tocsin.inference.view import view_of
from tocsin.inference.windows import Windower
from tocsin.training import vocabulary
from tocsin.training.batches import Lesson, lessons_of
from tocsin.training.calibration import calibrate
from tocsin.training.corpora import Example, read_examples
from tocsin.training.distillation import taught
from tocsin.training.fitting import OnProgress, fit, trained_weights
from tocsin.training.narrowing import narrow
from tocsin.training.recipe import Corpus, Recipe

log = logging.getLogger(__name__)

FEWEST_HELD_OUT = 5
WORK_FOLDER = "training"
"""Holds what only training needs. A model runs without it."""
TRAINED_FILE = "weights.safetensors"


class _Split(NamedTuple):
    corpus: Corpus
    scheme: int
    training: list[Example]
    held_out: list[Example]


def train(recipe: Recipe, folder: Path, on_progress: OnProgress = lambda *_: None) -> Manifest:
    """Train a model into a folder. Run again on the same recipe and data, it resumes."""
    splits = _splits(recipe)
    held_out = [example for split in splits for example in split.held_out]
    if len(held_out) < FEWEST_HELD_OUT or not any(example.techniques for example in held_out):
        raise ModelError(
            f"The {len(held_out)} held-out posts are too few, or have too few techniques, "
            "to fit thresholds on: label more posts, or hold out a larger share."
        )
    learnt_from = [replace(recipe, max_clean_flagged=0), splits]  # That one moves a threshold only.
    work = folder / WORK_FOLDER / _digest(msgspec.json.encode(learnt_from))
    work.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(recipe.seed)
    schemes = len(recipe.schemes)
    network = Network(recipe.architecture, schemes)
    if recipe.start_from:
        _load_earlier_run(network, Path(recipe.start_from))
    tokenizer = _tokenizer(recipe, network, splits)
    windower = Windower(tokenizer)
    lessons: list[Lesson] = []
    checks: list[Lesson] = []
    for number, split in enumerate(splits):
        log.info("Preparing %s", split.corpus.path)
        training = _distilled(split, recipe, work / f"taught-{number}.json")
        prepare = partial(lessons_of, windower=windower, scheme=split.scheme, schemes=schemes)
        lessons += prepare(training) * split.corpus.repeat
        checks += prepare(split.held_out)
    if recipe.feed_forward:
        narrow(network, lessons, recipe.feed_forward)
    fit(network, recipe, lessons, checks, checkpoint=work / "state.pt", on_progress=on_progress)
    safetensors.torch.save_file(trained_weights(network), folder / WORK_FOLDER / TRAINED_FILE)

    log.info("Exporting, and fitting thresholds on %d held-out posts", len(held_out))
    tokenizer.save(str(folder / files.TOKENIZER_FILE), pretty=False)
    manifest = _manifest(recipe, network, splits, version=_save_weights(network, recipe, folder))
    manifest.save(folder)
    for index in range(schemes):
        if examples := [one for split in splits if split.scheme == index for one in split.held_out]:
            model = load_model(folder, scheme=index)
            max_flagged = recipe.max_clean_flagged if index == 0 else 1.0
            manifest = calibrate(model, manifest, index, examples, max_flagged)
    manifest.save(folder)
    return manifest


def _splits(recipe: Recipe) -> list[_Split]:
    """Read the corpora. A post that a later one labels again, in the same scheme, is left to it."""
    splits: list[_Split] = []
    later: set[tuple[str, str, str]] = set()
    for corpus in reversed(recipe.corpora):
        read = read_examples(Path(corpus.path), Path(corpus.texts) if corpus.texts else None)
        examples = [one for one in read if (corpus.scheme, one.id, one.text) not in later]
        later.update((corpus.scheme, one.id, one.text) for one in examples)
        training = [one for one in examples if not one.is_held_out(corpus.hold_out)]
        held_out = [one for one in examples if one.is_held_out(corpus.hold_out)]
        splits.insert(0, _Split(corpus, recipe.schemes.index(corpus.scheme), training, held_out))
    return splits


def _load_earlier_run(network: Network, folder: Path) -> None:
    try:
        weights = safetensors.torch.load_file(folder / WORK_FOLDER / TRAINED_FILE)
        fits = weights.keys() == trained_weights(network).keys()
        network.load_state_dict(weights, strict=False)
    except OSError as error:
        raise ModelError(f"start_from: {folder} holds no finished training run.") from error
    except RuntimeError:  # Some shape differs.
        fits = False
    if not fits:
        raise ModelError(f"start_from: {folder} has another architecture, or other schemes.")


def _tokenizer(recipe: Recipe, network: Network, splits: Sequence[_Split]) -> Tokenizer:
    """Return the encoder's tokeniser, pruning it and the encoder together if the recipe says so."""
    loaded = transformers.AutoTokenizer.from_pretrained(recipe.architecture.encoder)
    tokenizer: Tokenizer = loaded.backend_tokenizer
    if recipe.vocabulary is None:
        return tokenizer
    tokenizer.no_padding()
    texts = [view_of(example.text).text for split in splits for example in split.training]
    tokenizer, kept = vocabulary.prune(tokenizer, texts, recipe.vocabulary)
    rows = network.encoder.get_input_embeddings().weight[kept]
    network.encoder.set_input_embeddings(torch.nn.Embedding.from_pretrained(rows))
    return tokenizer


def _distilled(split: _Split, recipe: Recipe, saved: Path) -> list[Example]:
    if recipe.teacher is None:
        return split.training
    if not saved.exists():
        teacher = LocalAnalyser(recipe.teacher, scheme=split.corpus.scheme)
        examples = taught(split.training, teacher, recipe.language)
        saved.with_suffix(".part").write_bytes(msgspec.json.encode(examples))
        saved.with_suffix(".part").replace(saved)
    return msgspec.json.decode(saved.read_bytes(), type=list[Example])


def _save_weights(network: Network, recipe: Recipe, folder: Path) -> str:
    """Write the weights, and return their digest."""
    if recipe.architecture.adapter_rank:
        path = folder / files.ADAPTER_FILE
        weights = {name: weight.half() for name, weight in trained_weights(network).items()}
        safetensors.torch.save_file(weights, path)
    else:
        path = folder / files.GRAPH_FILE
        export(network, folder / files.TOKENIZER_FILE, path)
    return _digest(path.read_bytes())


def _manifest(recipe: Recipe, network: Network, splits: Sequence[_Split], version: str) -> Manifest:
    examples = [example for split in splits for example in split.training]
    aspects = ("spans", "themes", "stance", "targets", "entities") if not recipe.teacher else ()
    return Manifest(
        format=files.FORMAT,
        name=recipe.name,
        version=version,
        language=recipe.language,
        embedding_space=files.EMBEDDING_SPACE,
        architecture=recipe.architecture,
        schemes=tuple(Scheme(name=name) for name in recipe.schemes),
        switch_costs=tuple(round(cost, 3) for cost in network.switch_costs.tolist()),
        untrained=tuple(
            aspect for aspect in aspects if all(getattr(one, aspect) is None for one in examples)
        ),
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]
