"""Models that ship as an adapter and heads, and are joined to the hub's encoder on first use."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import peft
import safetensors.torch
import torch

from tocsin.errors import ModelError
from tocsin.inference.engines import Floats
from tocsin.inference.manifest import ADAPTER_FILE, read_manifest
from tocsin.inference.network import Network
from tocsin.inference.windows import Window, micro_batches, padded

GPU_BATCH_TOKENS = 32_768


def joined(folder: Path) -> Network:
    """Load the encoder, and merge a model folder's adapter into its weights."""
    manifest = read_manifest(folder)
    network = Network(manifest.architecture, len(manifest.schemes))
    weights = safetensors.torch.load_file(folder / ADAPTER_FILE)
    if network.load_state_dict(weights, strict=False).unexpected_keys:
        raise ModelError(f"{folder / ADAPTER_FILE} does not fit {manifest.architecture.encoder}.")
    for name, module in list(network.named_modules()):
        if isinstance(module, peft.tuners.lora.LoraLayer):
            module.merge()
            network.set_submodule(name, module.get_base_layer())
    return network.eval()


class TorchEngine:
    """A joined network on a GPU, in half precision."""

    def __init__(self, folder: Path, device: str = "cuda") -> None:
        self._device = torch.device(device)
        precision = torch.float16 if self._device.type == "cuda" else torch.float32
        self._network = joined(folder).to(self._device, precision)
        self._network.encoder.set_attn_implementation("sdpa")

    def batches(self, windows: Sequence[Window]) -> Iterator[list[int]]:
        """Group windows of like length, in micro-batches large enough to fill a GPU."""
        return micro_batches(windows, GPU_BATCH_TOKENS)

    def run(self, windows: Sequence[Window]) -> list[Floats]:
        """Return the network's logits, emissions and token vectors."""
        with torch.inference_mode():
            inputs = (torch.from_numpy(array).to(self._device) for array in padded(windows))
            return [output.float().cpu().numpy() for output in self._network(*inputs)]
