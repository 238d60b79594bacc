"""What runs a network: ONNX Runtime on a CPU, or torch in half precision on a GPU."""

from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from tocsin.errors import ModelError

Floats = NDArray[np.float32]


class Engine(Protocol):
    """Runs one padded micro-batch."""

    batch_tokens: int
    """The size of micro-batch at which it is fastest."""

    def run(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> list[Floats]:
        """Return the network's logits, emissions and token vectors. Thread-safe."""


class OnnxEngine:
    """An int8 graph. Each call uses one core: several calls at once beat one wide call.

    Windows go through one at a time. Activations are quantised by the range of the whole input, so
    in a batch a post's labels would depend on its neighbours, for a gain of about a tenth.
    """

    batch_tokens = 1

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
                disabled_optimizers=["SkipLayerNormFusion"],
            )
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise ModelError(f"{graph} cannot be loaded: {error}") from error

    def run(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> list[Floats]:
        """Return the network's logits, emissions and token vectors."""
        outputs: list[Floats] = self._session.run(None, {"ids": ids, "mask": mask})
        return outputs
