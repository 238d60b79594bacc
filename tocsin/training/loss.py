"""What training minimises. Labels that are NaN were not given, and cost nothing."""

import torch
from torch import Tensor
from torch.nn import functional

from tocsin.inference import layout
from tocsin.training.batches import Batch

THEME_AND_STANCE_WEIGHT = 2.0
SPAN_WEIGHT = 0.2
EMBEDDING_WEIGHT = 5.0


def loss(outputs: tuple[Tensor, ...], switch_costs: Tensor, batch: Batch) -> Tensor:
    """Return the mean loss of a batch over labels, spans and the embedding."""
    logits, emissions, vectors = (output.float() for output in outputs)
    known, wanted = ~batch.labels.isnan(), batch.labels.nan_to_num()
    labels = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    stance = layout.STANCE_COLUMNS
    labels[:, stance] = -wanted[:, stance] * logits[:, stance].log_softmax(1)
    labels[:, : layout.SHARED_LABELS] *= THEME_AND_STANCE_WEIGHT
    spans = chain_loss(emissions, batch.tags.nan_to_num(), switch_costs)
    pooled = (vectors * batch.mask[..., None]).sum(1)
    return (
        (labels * known).sum(1)
        + SPAN_WEIGHT * (spans * ~batch.tags[:, 0].isnan()).sum(1)
        + EMBEDDING_WEIGHT * (1 - functional.cosine_similarity(pooled, batch.embeddings))
    ).mean()


def chain_loss(emissions: Tensor, tags: Tensor, switch_costs: Tensor) -> Tensor:
    """Return the CRF's negative log-likelihood of each [post, chain].

    A chain has two states, outside and inside a span, and starts and ends outside. A path scores
    the emissions of its inside tokens, less the chain's switch cost for each change of state. With
    two states the forward algorithm need carry only the odds of being inside.
    """
    emissions = emissions.clamp(max=30)
    switches = functional.pad(tags, (0, 0, 1, 1)).diff(dim=1).abs().sum(1)
    gold = (emissions * tags).sum(1) - switches * switch_costs
    switch = (-switch_costs).exp()
    odds = torch.zeros_like(gold)
    history = []
    for emitted in emissions.exp().unbind(1):
        odds = emitted * (odds + switch) / (1 + switch * odds)
        history.append(odds)
    return (switch * torch.stack(history)).log1p().sum(0) - gold
