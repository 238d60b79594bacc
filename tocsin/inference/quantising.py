"""Quantising a graph to int8, over fixed ranges, so that no post's result depends on its batch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.onnx_model import OnnxModel
from tokenizers import Tokenizer

from tocsin.inference.engines import Floats

SMOOTHING = 0.6
"""How much of a channel's excess moves into the weights."""

WORTH_SMOOTHING = 3.0
"""An input is left alone unless its peak is this many times that of its usual channel."""

HEADROOM = 1.05

# A transformer's largest activations are at its markers and punctuation, in the same channels on
# any text. So a few posts find the ranges as well as a corpus does.
_SAMPLES = (
    "The county reported 14 new cases and two deaths on Tuesday, officials said. http",
    "@user I will NEVER take their poison!!! Wake up, sheeple... who profits? #NoMandates",
    "Got my second dose today :) sore arm, but so glad. Is a fever normal?",
    "They told us it was safe, and now they admit that nobody tested it on children.",
    "وزارة الصحة: تسجيل 20 إصابة جديدة وحالتي وفاة اليوم. #كورونا http",
    "@user والله ما آخذ هذا اللقاح، كذب ومؤامرة! ليش ما جربوه على أنفسهم؟",
)


def quantise(model: onnx.ModelProto, tokenizer: Tokenizer, path: Path) -> None:
    """Write a graph in int8. The tag head stays as it is: it is small, and its input is erratic."""
    _smooth(model, tokenizer)
    quantize_dynamic(
        model,
        path,
        op_types_to_quantize=["MatMul", "Attention", "EmbedLayerNormalization", "Gather"],
        nodes_to_exclude=[node.name for node in model.graph.node if "/tags/" in node.name],
        per_channel=True,
        reduce_range=True,  # Full 8-bit weights overflow on x86 CPUs without VNNI.
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    quantised = onnx.load(path)
    _fix_ranges(quantised, tokenizer)
    onnx.save(quantised, path)


def _smooth(model: onnx.ModelProto, tokenizer: Tokenizer) -> None:
    """Even out the inputs of a graph's products with weights, without changing what it computes.

    A few channels run far larger than the rest, and leave those only a few of int8's steps. Each
    is scaled down on its way in, and its weights up (SmoothQuant: Xiao and co-authors, 2023).
    """
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    products = [
        node
        for node in model.graph.node
        if node.op_type in ("MatMul", "Attention") and node.input[1] in weights
    ]
    for node, seen in zip(products, _inputs(model, products, tokenizer), strict=True):
        peaks = np.abs(seen).max(0)
        excess = np.maximum(peaks / np.quantile(peaks, 0.9), 1)
        if excess.max() < WORTH_SMOOTHING:
            continue
        scales, weight = (excess**SMOOTHING).astype(np.float32), weights[node.input[1]]
        weight.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(weight) * scales[:, None], weight.name)
        )
        factors, evened = f"{node.name}/factors", f"{node.name}/evened"
        model.graph.initializer.append(numpy_helper.from_array(1 / scales, factors))
        model.graph.node.append(helper.make_node("Mul", [node.input[0], factors], [evened], evened))
        node.input[0] = evened
    OnnxModel(model).topological_sort()


def _fix_ranges(model: onnx.ModelProto, tokenizer: Tokenizer) -> None:
    """Give each node that would measure its input's range at every call that of the samples.

    ONNX Runtime's own static quantisation rounds each product's output too, which costs accuracy.
    """
    nodes = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"]
    for node, seen in zip(nodes, _inputs(model, nodes, tokenizer), strict=True):
        low, high = HEADROOM * seen.min(initial=0), HEADROOM * seen.max(initial=0)
        step = (high - low) / 255
        _, step_name, zero_name = node.output
        model.graph.initializer.append(numpy_helper.from_array(np.array(step, "f4"), step_name))
        zero = np.array(round(-low / step), np.uint8)
        model.graph.initializer.append(numpy_helper.from_array(zero, zero_name))
        node.op_type = "QuantizeLinear"
        node.input.extend([step_name, zero_name])
        del node.output[1:]


def _inputs(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], tokenizer: Tokenizer
) -> list[Floats]:
    """Return each node's first input, as [token, channel], over all the samples."""
    names = [node.input[0] for node in nodes]
    outputs = len(model.graph.output)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, dict.fromkeys(names)))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    del model.graph.output[outputs:]
    runs = [session.run(names, {"ids": [tokenizer.encode(text).ids]}) for text in _SAMPLES]
    return [np.concatenate(seen, axis=1)[0] for seen in zip(*runs, strict=True)]
