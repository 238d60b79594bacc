"""Training the network that tags spans, into a folder that `--model` accepts."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
import transformers
from msgspec.structs import replace
from tokenizers import Tokenizer
from torch import Tensor

from tocsin.errors import ModelError
from tocsin.inference import layout
from tocsin.inference import manifest as files
from tocsin.inference.export import export
from tocsin.inference.loading import load_model
from tocsin.inference.manifest import Manifest, Scheme
from tocsin.inference.network import Network
from tocsin.inference.view import view_of
from tocsin.inference.windows import Windower
from tocsin.training import vocabulary
from tocsin.training.batches import Lesson, lessons_of, shuffled_groups, stacked
from tocsin.training.calibration import calibrate
from tocsin.training.card import WORK_FOLDER, Card, digest
from tocsin.training.fitting import OnProgress, fit, trained_weights
from tocsin.training.loss import loss
from tocsin.training.papers.two_encoders import TwoEncoders
from tocsin.training.precision import mixed_precision, training_device
from tocsin.training.recipe import Recipe
from tocsin.training.splits import Split

log = logging.getLogger(__name__)

TRAINED_FILE = "weights.safetensors"


class TaggingCourse:
    """A recipe's network, before training, and its posts as lessons."""

    def __init__(self, recipe: Recipe, splits: Sequence[Split]) -> None:
        torch.manual_seed(recipe.seed)
        self.network = _network(recipe)
        self.tokenizer = _tokenizer(recipe, self.network, splits)
        self.lessons: list[Lesson] = []
        self.held_out: list[Lesson] = []
        prepare = partial(
            lessons_of,
            windower=Windower(self.tokenizer),
            schemes=len(recipe.schemes),
            embedded=recipe.variant.embedding,
        )
        for split in splits:
            log.info("Preparing %s", split.corpus.path)
            self.lessons += prepare(split.training, scheme=split.scheme) * split.corpus.repeat
            self.held_out += prepare(split.held_out, scheme=split.scheme)
        self.deal = partial(shuffled_groups, max_tokens=recipe.batch_tokens)

    def loss(self, group: Sequence[Lesson]) -> Tensor:
        """Return the loss over labels, spans and the embedding."""
        batch = stacked(group, training_device())
        with mixed_precision():
            outputs = self.network(batch.ids, batch.mask)
        return loss(outputs, self.network.switch_costs, batch)

    def answers(self, group: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
        """Return the technique labels, and the network's logits for them."""
        batch = stacked(group, training_device())
        with mixed_precision():
            logits = self.network(batch.ids, batch.mask)[0].float()
        return batch.labels[:, layout.SHARED_LABELS :], logits[:, layout.SHARED_LABELS :]


def train(
    recipe: Recipe, splits: Sequence[Split], folder: Path, work: Path, on_progress: OnProgress
) -> Card:
    """Fit the network, export it, and fit each scheme's thresholds."""
    course = TaggingCourse(recipe, splits)
    fit(course, recipe, work, on_progress)
    network = course.network
    safetensors.torch.save_file(trained_weights(network), folder / WORK_FOLDER / TRAINED_FILE)

    log.info("Exporting, and fitting thresholds on the held-out posts")
    course.tokenizer.save(str(folder / files.TOKENIZER_FILE), pretty=False)
    manifest = _manifest(recipe, network, splits, version=_save_weights(network, recipe, folder))
    (folder / files.DETECTOR_FILE).unlink(missing_ok=True)
    manifest.save(folder)
    for index in range(len(recipe.schemes)):
        if examples := [one for split in splits if split.scheme == index for one in split.held_out]:
            model = load_model(folder, scheme=index)
            max_flagged = recipe.max_clean_flagged if index == 0 else 1.0
            manifest = calibrate(model, manifest, index, examples, max_flagged)
    manifest.save(folder)
    return Card(manifest.version_under(0), manifest.language, manifest.schemes[0])


def _network(recipe: Recipe) -> Network:
    architecture, variant = recipe.architecture, recipe.variant
    encoder = None
    if variant.second_encoder:
        encoder = TwoEncoders(architecture, replace(architecture, encoder=variant.second_encoder))
    network = Network(architecture, len(recipe.schemes), encoder)
    network.dropout.p = variant.dropout
    if not variant.crf:
        _drop_crf(network)
    if recipe.start_from:
        _load_earlier_run(network, Path(recipe.start_from))
    return network


@torch.no_grad()
def _drop_crf(network: Network) -> None:
    """Make switching free, so that a tag does not depend on its neighbours.

    The biases take over the cost of a one-token span, or else training would start from worse odds.
    """
    cost = 2 * network.switch_costs[0]
    network.tags.linear.bias[: layout.scheme_chains(0).stop] -= cost
    network.labels.linear.bias[layout.scheme_columns(0)][:-1] += cost * network.evidence
    network.switch_costs.requires_grad_(False).zero_()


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


def _tokenizer(recipe: Recipe, network: Network, splits: Sequence[Split]) -> Tokenizer:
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


def _save_weights(network: Network, recipe: Recipe, folder: Path) -> str:
    """Write the weights, and return their digest."""
    if recipe.architecture.adapter_rank:
        path = folder / files.ADAPTER_FILE
        weights = {name: weight.half() for name, weight in trained_weights(network).items()}
        safetensors.torch.save_file(weights, path)
    else:
        path = folder / files.GRAPH_FILE
        export(network, folder / files.TOKENIZER_FILE, path)
    return digest(path.read_bytes())


def _manifest(recipe: Recipe, network: Network, splits: Sequence[Split], version: str) -> Manifest:
    examples = [example for split in splits for example in split.training]
    aspects = ("spans", "themes", "stance", "targets", "entities") if not recipe.teacher else ()
    untrained = [name for name in aspects if all(getattr(one, name) is None for one in examples)]
    return Manifest(
        format=files.FORMAT,
        name=recipe.name,
        version=version,
        language=recipe.language,
        embedding_space=files.EMBEDDING_SPACE,
        architecture=recipe.architecture,
        schemes=tuple(Scheme(name=name) for name in recipe.schemes),
        switch_costs=tuple(round(cost, 3) for cost in network.switch_costs.tolist()),
        untrained=tuple(untrained if recipe.variant.embedding else [*untrained, "embedding"]),
    )
