"""Evening out a graph's activations before they are quantised.

A few channels of a transformer run far larger than the rest, and leave those only a few of int8's
steps. Each such channel is scaled down on its way into a product, and its weights up to match
(SmoothQuant: Xiao and co-authors, 2023). The same channels stand out on any text.
"""

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from tokenizers import Tokenizer

STRENGTH = 0.6
"""How much of a channel's excess moves into the weights."""

WORTHWHILE = 3.0
"""An input is left alone unless its peak is this many times that of its usual channel."""

_SAMPLES = (
    "The county reported 14 new cases and two deaths on Tuesday, officials said. http",
    "@user I will NEVER take their poison!!! Wake up, sheeple... who profits? #NoMandates",
    "Got my second dose today :) sore arm, but so glad. Is a fever normal?",
    "They told us it was safe, and now they admit that nobody tested it on children.",
    "وزارة الصحة: تسجيل 20 إصابة جديدة وحالتي وفاة اليوم. #كورونا http",
    "@user والله ما آخذ هذا اللقاح، كذب ومؤامرة! ليش ما جربوه على أنفسهم؟",
)


def smooth(model: onnx.ModelProto, tokenizer: Tokenizer) -> None:
    """Rescale the inputs of a graph's products with weights. What it computes does not change."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    products = [n for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in weights]
    for node, peaks in zip(products, _peaks(model, products, tokenizer), strict=True):
        excess = np.maximum(peaks / np.quantile(peaks, 0.9), 1)
        if excess.max() < WORTHWHILE:
            continue
        scales, weight = (excess**STRENGTH).astype(np.float32), weights[node.input[1]]
        weight.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(weight) * scales[:, None], weight.name)
        )
        factors, evened = f"{node.name}/factors", f"{node.name}/evened"
        model.graph.initializer.append(numpy_helper.from_array(1 / scales, factors))
        model.graph.node.append(helper.make_node("Mul", [node.input[0], factors], [evened], evened))
        node.input[0] = evened


def _peaks(
    model: onnx.ModelProto, products: list[onnx.NodeProto], tokenizer: Tokenizer
) -> list[NDArray[np.float32]]:
    """Return the largest size that each channel of each product's input reaches on the samples."""
    names = [node.input[0] for node in products]
    outputs = len(model.graph.output)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, dict.fromkeys(names)))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    del model.graph.output[outputs:]
    inputs = (np.array([tokenizer.encode(sample).ids]) for sample in _SAMPLES)
    runs = [session.run(names, {"ids": ids, "mask": np.ones_like(ids)}) for ids in inputs]
    return [np.abs(np.concatenate(seen, axis=1)).max((0, 1)) for seen in zip(*runs, strict=True)]
