"""The training loop: seeded, resumable, and stopped early when held-out posts stop improving."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch
from sklearn.metrics import average_precision_score
from torch import Tensor, nn

from tocsin.training.precision import training_device
from tocsin.training.recipe import Recipe

log = logging.getLogger(__name__)

HEAD_LEARNING_RATE = 1.5e-3
WARM_UP_SHARE = 0.06
CHECKPOINT_SECONDS = 120

OnProgress = Callable[[int, int], object]
"""Called with the steps done and the steps planned."""


class Course(Protocol):
    """A network, and the lessons that it is to learn."""

    lessons: list[Any]
    held_out: list[Any]

    @property
    def network(self) -> nn.Module:
        """What is trained. Its `encoder` learns at the recipe's rate."""

    def deal(self, lessons: Sequence[Any], *, seed: int) -> list[list[Any]]:
        """Deal lessons into the groups that make a step each."""

    def loss(self, group: Sequence[Any]) -> Tensor:
        """Return what a step minimises."""

    def answers(self, group: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """Return the technique labels, NaN where none was given, and the network's logits."""


@dataclass
class _Standing:
    step: int = 0
    scores: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def stale_epochs(self) -> int:
        return self.scores[::-1].index(max(self.scores)) if self.scores else 0


def fit(course: Course, recipe: Recipe, work: Path, on_progress: OnProgress) -> None:
    """Train the network, going on from the checkpoint if there is one, and leave it at its best."""
    device, checkpoint = training_device(), work / "state.pt"
    network = course.network.to(device)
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
        groups = course.deal(course.lessons, seed=recipe.seed + epoch)
        steps = len(groups) * recipe.epochs
        network.train()
        for group in groups[standing.step - epoch * len(groups) :]:
            torch.manual_seed(recipe.seed + standing.step)
            done = (standing.step + 0.5) / steps
            for settings, peak in zip(optimiser.param_groups, peak_rates, strict=True):
                settings["lr"] = peak * min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
            torch.autograd.backward(course.loss(group))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            standing.step += 1
            on_progress(standing.step, steps)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                _save(checkpoint, network, optimiser, standing)
                saved_at = time.monotonic()
        standing.scores.append(average_precision(course))
        log.info("Epoch %d: held-out average precision %.3f", epoch + 1, standing.scores[-1])
        if standing.stale_epochs == 0:
            standing.best_weights = trained_weights(network)
        _save(checkpoint, network, optimiser, standing)

    network.load_state_dict(standing.best_weights, strict=False)
    network.cpu().eval()


def average_precision(course: Course) -> float:
    """Score the ranking of techniques over held-out posts, which needs no threshold."""
    course.network.eval()
    with torch.inference_mode():
        answers = [course.answers(group) for group in course.deal(course.held_out, seed=0)]
    course.network.train()
    wanted, given = (torch.cat(column).cpu() for column in zip(*answers, strict=True))
    known = ~wanted.isnan()
    return float(average_precision_score(wanted[known], given[known]))


def trained_weights(network: nn.Module) -> dict[str, Tensor]:
    """Return a copy of the weights that training changes."""
    return {
        name: weight.detach().clone()
        for name, weight in network.named_parameters()
        if weight.requires_grad
    }


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.AdamW:
    encoder: list[Tensor] = []
    heads: list[Tensor] = []
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            (encoder if name.startswith("encoder.") else heads).append(weight)
    groups = [
        {"params": encoder, "lr": recipe.learning_rate},
        {"params": heads, "lr": HEAD_LEARNING_RATE},
    ]
    return torch.optim.AdamW(
        groups, betas=(0.9, 0.98), weight_decay=recipe.variant.weight_decay, fused=True
    )


def _save(
    path: Path, network: nn.Module, optimiser: torch.optim.AdamW, standing: _Standing
) -> None:
    state = {
        "weights": trained_weights(network),
        "optimiser": optimiser.state_dict(),
        "standing": asdict(standing),
    }
    torch.save(state, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)
