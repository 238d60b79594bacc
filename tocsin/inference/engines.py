"""What runs a network: ONNX Runtime on a CPU, or torch in half precision on a GPU."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from tocsin.errors import ModelError
from tocsin.inference.windows import Window, micro_batches

Floats = NDArray[np.float32]

CPU_BATCH_TOKENS = 384


class Engine(Protocol):
    """Runs a network on micro-batches."""

    def batches(self, windows: Sequence[Window]) -> Iterator[list[int]]:
        """Group the windows, by their indices, into the micro-batches that run fastest."""

    def run(self, windows: Sequence[Window]) -> list[Floats]:
        """Return one micro-batch's logits, emissions and token vectors. Thread-safe."""


class OnnxEngine:
    """An int8 graph. Each call uses one core: several calls at once beat one wide call.

    A micro-batch is of windows of one length. No work then goes on padding, and a window's outputs
    are the same, to the last bit, whatever is beside it.
    """

    def __init__(self, graph: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(
                graph,
                options,
                ["CPUExecutionProvider"],
                # The first is slow on a CPU; the second keeps int8 products from being fused.
                disabled_optimizers=["SkipLayerNormFusion", "ConstantFolding"],
            )
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise ModelError(f"{graph} cannot be loaded: {error}") from error

    def batches(self, windows: Sequence[Window]) -> Iterator[list[int]]:
        """Group the windows by length, in micro-batches that fit a core's cache."""
        return micro_batches(windows, CPU_BATCH_TOKENS, padding=False)

    def run(self, windows: Sequence[Window]) -> list[Floats]:
        """Return the network's logits, emissions and token vectors."""
        ids = np.array([window.ids for window in windows], np.int64)
        outputs: list[Floats] = self._session.run(None, {"ids": ids})
        return outputs
