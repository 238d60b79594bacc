"""Two encoders read the same tokens, and their states are concatenated."""

from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from tocsin.errors import ModelError
from tocsin.inference.manifest import Architecture
from tocsin.inference.network import load_encoder


class TwoEncoders(nn.Module):
    """Stands in for one Hugging Face encoder, as wide as both."""

    def __init__(self, *shapes: Architecture) -> None:
        super().__init__()
        self.both = nn.ModuleList(encoders := [load_encoder(shape) for shape in shapes])
        first, second = (transformers.AutoTokenizer.from_pretrained(one.encoder) for one in shapes)
        if first.get_vocab() != second.get_vocab():
            raise ModelError(
                f"{shapes[0].encoder} and {shapes[1].encoder} split text differently: "
                "choose two encoders with one vocabulary."
            )
        self.config = SimpleNamespace(
            hidden_size=sum(encoder.config.hidden_size for encoder in encoders),
            num_attention_heads=sum(encoder.config.num_attention_heads for encoder in encoders),
        )

    def forward(self, ids: Tensor, attention_mask: Tensor, **options: Any) -> SimpleNamespace:
        """Return the joint states of the layers that both have, counting from the top."""
        layers = []
        encoder: Any
        for encoder in self.both:
            # Masking hides the look-up from ONNX Runtime's optimiser, which fails on a second one.
            tokens = encoder.get_input_embeddings()(ids) * attention_mask[..., None]
            outputs = encoder(inputs_embeds=tokens, attention_mask=attention_mask, **options)
            layers.append(outputs.hidden_states[::-1])
        joint = [torch.cat(pair, dim=-1) for pair in zip(*layers, strict=False)]
        return SimpleNamespace(hidden_states=joint[::-1])
