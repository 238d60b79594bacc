"""Cutting down an encoder's feed-forward blocks, which are two thirds of its arithmetic."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tocsin.errors import ModelError
from tocsin.inference.network import Network
from tocsin.training.batches import Lesson, shuffled_groups, stacked

SAMPLE_BATCHES = 30
RIDGE = 1e-3


@torch.no_grad()
def narrow(network: Network, lessons: Sequence[Lesson], width: int) -> None:
    """Keep the `width` neurons of each block that add most to its output on the lessons.

    Those that stay are refitted by least squares to make up for the others, so that training
    starts from nearly the same network.
    """
    try:
        layers = [(layer.intermediate, layer.output) for layer in network.encoder.encoder.layer]
    except AttributeError as error:
        raise ModelError("Only a BERT-like encoder can be narrowed: unset feed_forward.") from error
    for (inner, outer), covariance, mean in zip(
        layers, *_moments(network, [inner for inner, _ in layers], lessons), strict=True
    ):
        weight = outer.dense.weight
        kept = (covariance.diag() * weight.square().sum(0)).argsort(descending=True)[:width]
        among_kept = covariance[kept][:, kept]
        ridge = RIDGE * among_kept.diag().mean() * torch.eye(len(kept))
        refitted = torch.linalg.solve(among_kept + ridge, covariance[kept] @ weight.T).T
        bias = outer.dense.bias + weight @ mean - refitted @ mean[kept]
        inner.dense = _linear(inner.dense.weight[kept], inner.dense.bias[kept])
        outer.dense = _linear(refitted, bias)


def _moments(
    network: Network, blocks: Sequence[nn.Module], lessons: Sequence[Lesson]
) -> tuple[list[Tensor], list[Tensor]]:
    """Return the covariance and the mean of each block's neurons, over a sample of tokens."""
    seen: dict[nn.Module, list[Tensor]] = {block: [] for block in blocks}
    hooks = [
        block.register_forward_hook(lambda block, _, output: seen[block].append(output))
        for block in blocks
    ]
    masks = []
    for group in shuffled_groups(lessons, max_tokens=1000, seed=0)[:SAMPLE_BATCHES]:
        batch = stacked(group, torch.device("cpu"))
        network.eval()(batch.ids, batch.mask)
        masks.append(batch.mask.bool())
    for hook in hooks:
        hook.remove()
    tokens = [
        torch.cat([output[mask] for output, mask in zip(outputs, masks, strict=True)])
        for outputs in seen.values()
    ]
    return [some.T.cov() for some in tokens], [some.mean(0) for some in tokens]


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias})
    return linear
