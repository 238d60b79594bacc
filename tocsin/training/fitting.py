"""The training loop: seeded, resumable, and stopped early when held-out posts stop improving."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from sklearn.metrics import average_precision_score
from torch import Tensor

from tocsin.inference import layout
from tocsin.inference.network import Network
from tocsin.training.batches import Lesson, shuffled_groups, stacked
from tocsin.training.loss import loss
from tocsin.training.precision import mixed_precision, training_device
from tocsin.training.recipe import Recipe

log = logging.getLogger(__name__)

HEAD_LEARNING_RATE = 1.5e-3
WARM_UP_SHARE = 0.06
CHECKPOINT_SECONDS = 120

OnProgress = Callable[[int, int], None]
"""Called with the steps done and the steps planned."""


@dataclass
class _Standing:
    step: int = 0
    scores: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def stale_epochs(self) -> int:
        return self.scores[::-1].index(max(self.scores)) if self.scores else 0


def fit(
    network: Network,
    recipe: Recipe,
    lessons: Sequence[Lesson],
    held_out: Sequence[Lesson],
    *,
    checkpoint: Path,
    on_progress: OnProgress,
) -> None:
    """Train the network, going on from the checkpoint if there is one, and leave it at its best."""
    device = training_device()
    network.to(device)
    optimiser = _optimiser(network, recipe)
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    standing = _Standing()
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        network.load_state_dict(saved["weights"], strict=False)
        optimiser.load_state_dict(saved["optimiser"])
        standing = _Standing(**saved["standing"])
    saved_at = time.monotonic()

    while len(standing.scores) < recipe.epochs and standing.stale_epochs < recipe.patience:
        epoch = len(standing.scores)
        groups = shuffled_groups(lessons, recipe.batch_tokens, recipe.seed + epoch)
        steps = len(groups) * recipe.epochs
        network.train()
        for group in groups[standing.step - epoch * len(groups) :]:
            torch.manual_seed(recipe.seed + standing.step)
            done = (standing.step + 0.5) / steps
            for settings, peak in zip(optimiser.param_groups, peak_rates, strict=True):
                settings["lr"] = peak * min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
            batch = stacked(group, device)
            with mixed_precision():
                outputs = network(batch.ids, batch.mask)
            torch.autograd.backward(loss(outputs, network.switch_costs, batch))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            standing.step += 1
            on_progress(standing.step, steps)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                _save(checkpoint, network, optimiser, standing)
                saved_at = time.monotonic()
        standing.scores.append(_average_precision(network, held_out, recipe, device))
        log.info("Epoch %d: held-out average precision %.3f", epoch + 1, standing.scores[-1])
        if standing.stale_epochs == 0:
            standing.best_weights = trained_weights(network)
        _save(checkpoint, network, optimiser, standing)

    network.load_state_dict(standing.best_weights, strict=False)
    network.cpu().eval()


def trained_weights(network: Network) -> dict[str, Tensor]:
    """Return a copy of the weights that training changes."""
    return {
        name: weight.detach().clone()
        for name, weight in network.named_parameters()
        if weight.requires_grad
    }


def _optimiser(network: Network, recipe: Recipe) -> torch.optim.AdamW:
    encoder: list[Tensor] = []
    heads: list[Tensor] = []
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            (encoder if name.startswith("encoder.") else heads).append(weight)
    groups = [
        {"params": encoder, "lr": recipe.learning_rate},
        {"params": heads, "lr": HEAD_LEARNING_RATE},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


def _average_precision(
    network: Network, held_out: Sequence[Lesson], recipe: Recipe, device: torch.device
) -> float:
    """Score the ranking of techniques over held-out posts, which needs no threshold."""
    network.eval()
    wanted, given = [], []
    for group in shuffled_groups(held_out, recipe.batch_tokens, 0):
        batch = stacked(group, device)
        with torch.inference_mode(), mixed_precision():
            logits = network(batch.ids, batch.mask)[0].float()
        known = ~batch.labels.isnan()
        known[:, : layout.SHARED_LABELS] = False
        wanted += batch.labels[known].tolist()
        given += logits[known].tolist()
    return float(average_precision_score(wanted, given))


def _save(path: Path, network: Network, optimiser: torch.optim.AdamW, standing: _Standing) -> None:
    state = {
        "weights": trained_weights(network),
        "optimiser": optimiser.state_dict(),
        "standing": asdict(standing),
    }
    torch.save(state, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)
