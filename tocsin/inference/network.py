"""The network: transformer encoder → BiLSTM → a CRF tag chain for each technique, and pooled heads.

This needs torch, so it is imported only to train, to export, and to run on a GPU.
"""

from typing import Any

import peft
import torch
import transformers
from torch import Tensor, nn

from tocsin.errors import ModelError
from tocsin.inference import layout
from tocsin.inference.manifest import Architecture
from tocsin.records import EMBEDDING_SIZE
from tocsin.taxonomy import TECHNIQUES


class Network(nn.Module):
    """One forward pass gives post labels, tag emissions and a vector for every token."""

    def __init__(self, architecture: Architecture, schemes: int, encoder: Any = None) -> None:
        super().__init__()
        self.encoder = encoder or load_encoder(architecture)
        width, hidden = self.encoder.config.hidden_size, architecture.lstm_size
        self.dropout = nn.Dropout(0.1)
        self.has_lstm = hidden > 0
        if self.has_lstm:
            self.narrow = nn.Linear(width, 2 * hidden)
            self.rightward = nn.LSTM(2 * hidden, hidden, batch_first=True)
            self.leftward = nn.LSTM(2 * hidden, hidden, batch_first=True)
        features = 4 * hidden or width
        self.tags = _SchemeHead(features, layout.SHARED_CHAINS, len(TECHNIQUES), schemes, -1.5)
        self.labels = _SchemeHead(
            width + features, layout.SHARED_LABELS, len(layout.SCHEME_LABELS), schemes, -2.0
        )
        self.evidence = nn.Parameter(torch.full((len(TECHNIQUES),), 0.5))
        self.switch_costs = nn.Parameter(torch.full((self.tags.size,), 2.5))
        self.vectors = nn.Linear(2 * width, EMBEDDING_SIZE)

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return logits [post, label], emissions [post, token, chain] and token vectors."""
        layers = self.encoder(ids, attention_mask=mask, output_hidden_states=True).hidden_states
        states = self.dropout(layers[-1])
        features = self._bilstm(self.narrow(states), mask) if self.has_lstm else states
        real = mask.unsqueeze(-1).to(states.dtype)
        padding = (1 - real) * layout.IMPOSSIBLE
        emissions = self.tags(features) * real + padding
        mean = (states * real).sum(1) / real.sum(1)
        logits = self.labels(torch.cat([mean, (features + padding).amax(1)], dim=-1))
        # Fine-tuning bends the top layers towards the labels; the middle one keeps the meaning.
        vectors = self.vectors(torch.cat([layers[len(layers) // 2], layers[-1]], dim=-1))
        return logits + self._span_evidence(emissions), emissions, vectors

    def _bilstm(self, states: Tensor, mask: Tensor) -> Tensor:
        """Add a reading each way. A post is read from its own last token, and not from padding."""
        steps = torch.arange(states.shape[1], device=states.device)
        mirror = (mask.sum(1, keepdim=True) - 1 - steps).clamp(min=0)
        mirror += torch.arange(states.shape[0], device=states.device)[:, None] * states.shape[1]
        leftward = self.leftward(states.flatten(0, 1)[mirror])[0].flatten(0, 1)[mirror]
        return torch.cat([states, self.rightward(states)[0], leftward], dim=-1)

    def _span_evidence(self, emissions: Tensor) -> Tensor:
        """Let each technique's strongest token speak for the post."""
        peaks = emissions.amax(1)[:, layout.SHARED_CHAINS :].split(len(TECHNIQUES), dim=1)
        blocks = [nn.functional.pad(block * self.evidence, (0, 1)) for block in peaks]
        return nn.functional.pad(torch.cat(blocks, dim=1), (layout.SHARED_LABELS, 0))


class _SchemeHead(nn.Module):
    """A linear head whose later schemes are offsets from the first, so small corpora borrow."""

    def __init__(self, width: int, shared: int, block: int, schemes: int, bias: float) -> None:
        super().__init__()
        self.size = shared + block * schemes
        self.sizes = [shared] + [block] * schemes
        self.linear = nn.Linear(width, self.size)
        with torch.no_grad():
            self.linear.weight[shared + block :] = 0
            self.linear.bias.zero_()[: shared + block] = bias

    def forward(self, features: Tensor) -> Tensor:
        shared, first, *others = self.linear(features).split(self.sizes, dim=-1)
        return torch.cat([shared, first, *(first + offset for offset in others)], dim=-1)


def load_encoder(architecture: Architecture) -> Any:
    """Return the pretrained encoder, cut to its layers and given its adapter."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    depth = {"num_hidden_layers": architecture.layers} if architecture.layers else {}
    try:
        encoder = transformers.AutoModel.from_pretrained(
            architecture.encoder, attn_implementation="eager", dtype=torch.float32, **depth
        )
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(f"The encoder {architecture.encoder} cannot be loaded: {cause}") from error
    encoder.pooler = None
    encoder.get_input_embeddings().requires_grad_(False)
    # Drawing dropout masks takes a fifth of a CPU's training time. Attention does without them,
    # and so does an encoder that only an adapter can change.
    for name, module in encoder.named_modules():
        if isinstance(module, nn.Dropout) and (architecture.adapter_rank or ".self." in name):
            module.p = 0
    if rank := architecture.adapter_rank:
        adapter = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        peft.inject_adapter_in_model(adapter, encoder)
    return encoder
