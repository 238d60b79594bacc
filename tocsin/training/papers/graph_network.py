"""H-GIN's network: convolution within each graph (RDEP), then attention across them (ADMF).

A post has few words, so its graphs are dense matrices, padded to the batch's longest.
"""

from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.nn import functional

from tocsin.inference.layout import SCHEME_LABELS
from tocsin.training.variant import Graphs

# torch-geometric 2.8 compiles two classes on import, with a function that torch has since removed.
with patch.object(torch.jit, "script", lambda unchanged: unchanged, create=True):
    from torch_geometric.nn import DenseGCNConv

WIDTH = 100
LEVELS = 2
RAMP = 0.05
"""The gap between the edge weight that is dropped and the one that is kept whole."""


class GraphNetwork(nn.Module):
    """From words and their graphs to a logit for each technique, and for any."""

    vectors: Tensor

    def __init__(self, vectors: Tensor, settings: Graphs, dropout: float = 0) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors)
        self.encoder = _Integration(vectors.shape[1], settings, dropout)
        self.classifier = nn.Linear(WIDTH, len(SCHEME_LABELS))
        nn.init.constant_(self.classifier.bias, -2.0)

    def forward(self, nodes: Tensor, edges: Tensor, mask: Tensor) -> Tensor:
        """Take [post, node], [post, channel, node, node] and the mask of the real nodes."""
        states = self.encoder(self.vectors[nodes], edges) * mask[..., None]
        logits: Tensor = self.classifier(states.sum(1) / mask.sum(1, keepdim=True))
        return logits


class _Integration(nn.Module):
    """Each channel on its own, then each enriched by the others, then all as one graph."""

    def __init__(self, width: int, settings: Graphs, dropout: float) -> None:
        super().__init__()
        count = len(settings.channels)
        self.project = nn.Sequential(
            nn.Linear(width, WIDTH), nn.LayerNorm(WIDTH), nn.ReLU(), nn.Dropout(dropout)
        )
        self.channels = nn.ModuleList(_Channel(LEVELS * settings.rdep) for _ in range(count))
        self.attention = _Attention() if settings.admf and count > 1 else nn.Identity()
        self.shares = nn.Parameter(torch.zeros(count))
        self.joint = DenseGCNConv(WIDTH, WIDTH)

    def forward(self, vectors: Tensor, edges: Tensor) -> Tensor:
        words = self.project(vectors)
        states = [channel(words, edges[:, index]) for index, channel in enumerate(self.channels)]
        fused = self.shares.softmax(0) @ self.attention(torch.stack(states, dim=2))
        return functional.relu(self.joint(fused, edges.mean(1)))


class _Channel(nn.Module):
    """Two convolutions over one graph, and one over each of its coarser forms."""

    def __init__(self, levels: int) -> None:
        super().__init__()
        self.threshold = nn.Parameter(torch.tensor(-2.0))
        self.fine = nn.ModuleList(DenseGCNConv(WIDTH, WIDTH) for _ in range(2))
        self.coarse = nn.ModuleList(DenseGCNConv(WIDTH, WIDTH) for _ in range(levels))

    def forward(self, states: Tensor, edges: Tensor) -> Tensor:
        edges = edges * ((edges - self.threshold.sigmoid()) / RAMP).clamp(0, 1)
        for convolve in self.fine:
            states = functional.relu(convolve(states, edges))
        finer = []
        for convolve in self.coarse:
            transfer = pairing(edges.detach())
            finer.append((states, transfer))
            edges = transfer.mT @ edges @ transfer
            merged = transfer.mT @ states / transfer.sum(1)[..., None].clamp(min=1)
            states = functional.relu(convolve(merged, edges))
        for residual, transfer in reversed(finer):
            states = residual + transfer @ states
        return states


def pairing(edges: Tensor) -> Tensor:
    """Return [post, node, hyper-node], which merges the most strongly linked nodes in pairs."""
    own = torch.arange(edges.shape[1], device=edges.device).expand(edges.shape[:2])
    edges = edges * (own[:, :, None] != own[:, None])
    roots = edges.sum(2).clamp(min=1e-6).sqrt()
    strengths = edges / (roots[:, :, None] * roots[:, None])
    groups = own
    while True:
        best, partners = strengths.max(2)
        mutual = (partners.gather(1, partners) == own) & (best > 0)
        if not mutual.any():
            return functional.one_hot(groups, edges.shape[1]).to(edges.dtype)
        groups = torch.where(mutual, own.minimum(partners), groups)
        strengths = strengths * ~(mutual[:, :, None] | mutual[:, None])


class _Attention(nn.Module):
    """At each node, a channel weighs the others by their relevance, and takes in their sum."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Linear(WIDTH, WIDTH)
        self.update = nn.GRUCell(WIDTH, WIDTH)

    def forward(self, states: Tensor) -> Tensor:
        """Take and return [post, node, channel, WIDTH]."""
        others = 1 - torch.eye(states.shape[2], device=states.device)
        relevance = (self.query(states) @ states.mT / WIDTH**0.5).sigmoid() * others
        messages = functional.normalize(relevance, p=1, dim=-1) @ states
        updates: Tensor = self.update(messages.flatten(0, 2), states.flatten(0, 2))
        return states + updates.view_as(states)
