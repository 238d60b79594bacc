"""Turning a torch network into the int8 ONNX graph that a CPU runs."""

import logging
import sys
import tempfile
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model
from tokenizers import Tokenizer

from tocsin.errors import TocsinError
from tocsin.inference.adapter import joined
from tocsin.inference.manifest import TOKENIZER_FILE
from tocsin.inference.network import Network
from tocsin.inference.quantising import quantise


def export(network: Network, tokenizer: Path, graph: Path) -> None:
    """Write the network as a fused int8 graph. The file appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=graph.parent) as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracer warns of every shape that it reads.
        logging.disable(logging.WARNING)
        try:
            scratch = Path(folder) / graph.name
            _trace(network, scratch)
            quantise(_fused(scratch, network), Tokenizer.from_file(str(tokenizer)), scratch)
            scratch.replace(graph)
        finally:
            logging.disable(logging.NOTSET)


def _trace(network: Network, path: Path) -> None:
    ids = torch.full((2, 9), 7)
    mask = torch.ones_like(ids)
    mask[0, 5:] = 0
    torch.onnx.export(
        network.eval(),
        (ids, mask),
        path,
        dynamo=False,  # ONNX Runtime's attention fusion knows the tracing exporter's patterns.
        opset_version=17,
        input_names=["ids", "mask"],
        output_names=["logits", "emissions", "vectors"],
        dynamic_axes={name: {0: "posts", 1: "tokens"} for name in ("ids", "mask")},
    )


def _fused(path: Path, network: Network) -> onnx.ModelProto:
    config = network.encoder.config
    fused = optimize_model(
        str(path), "bert", config.num_attention_heads, config.hidden_size, opt_level=1
    )
    _split_skip_norms(fused)
    _drop_mask(fused)
    fused.prune_graph()
    fused.topological_sort()
    model: onnx.ModelProto = fused.model
    return model


def _split_skip_norms(fused: OnnxModel) -> None:
    """Undo a fusion that attention's depends on, but whose CPU kernel is eight times slower."""
    for node in fused.get_nodes_by_op_type("SkipLayerNormalization"):
        total, skip, scale, shift, *bias = node.input
        for addend in (*bias, skip):
            partial = f"{node.name}+{addend}"
            fused.add_node(onnx.helper.make_node("Add", [total, addend], [partial], partial))
            total = partial
        node.op_type, node.domain = "LayerNormalization", ""
        node.input[:] = total, scale, shift


def _drop_mask(fused: OnnxModel) -> None:
    """Take every token as real, since a CPU is never given padding. Attention is then faster."""
    for node in fused.get_nodes_by_op_type("Attention"):
        node.input[3:4] = [""]
    fused.graph().input.remove(fused.find_graph_input("mask"))
    one = onnx.helper.make_tensor("one", onnx.TensorProto.INT64, [1], [1])
    fused.add_node(onnx.helper.make_node("Shape", ["ids"], ["ids/shape"], "ids/shape"))
    fused.add_node(
        onnx.helper.make_node("ConstantOfShape", ["ids/shape"], ["mask"], "mask", value=one)
    )


if __name__ == "__main__":
    # An adapter is joined in a process of its own, so that the monitor never holds torch.
    try:
        source, graph = map(Path, sys.argv[1:])
        export(joined(source), source / TOKENIZER_FILE, graph)
    except TocsinError as error:
        sys.exit(str(error))
