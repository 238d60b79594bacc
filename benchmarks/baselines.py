"""What a user could set up without Tocsin. Each is a function that runs a network over texts."""

import logging
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

ENCODER = "FacebookAI/roberta-base"
BATCH = 16


def recipe(texts):
    """The paper's: roberta-base and a BiLSTM of 256, in eager fp32 PyTorch, in arrival order."""
    encoder, lstm = _encoder(), _lstm()
    with torch.inference_mode():
        for inputs in _batches(texts, "pt"):
            lstm(encoder(**inputs).last_hidden_state)


def int8_onnx(texts):
    """roberta-base alone, fused and quantised by ONNX Runtime, on posts sorted by length."""
    for inputs in _batches(sorted(texts, key=lambda text: len(_tokenizer().encode(text))), "np"):
        _session().run(None, dict(inputs))


def _batches(texts, tensors):
    for start in range(0, len(texts), BATCH):
        batch = texts[start : start + BATCH]
        yield _tokenizer()(batch, padding=True, truncation=True, return_tensors=tensors)


@cache
def _tokenizer():
    return transformers.AutoTokenizer.from_pretrained(ENCODER)


@cache
def _encoder():
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoModel.from_pretrained(ENCODER, attn_implementation="eager").eval()


@cache
def _lstm():
    return torch.nn.LSTM(768, 256, batch_first=True, bidirectional=True).eval()


class _LastStates(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = _encoder()

    def forward(self, input_ids, attention_mask):
        return self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state


@cache
def _session():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    inputs = next(_batches(["Short.", "Somewhat longer than that."], "pt"))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "roberta.onnx"
        torch.onnx.export(
            _LastStates().eval(),
            tuple(inputs.values()),
            path,
            dynamo=False,
            opset_version=17,
            input_names=list(inputs),
            dynamic_axes={name: {0: "posts", 1: "tokens"} for name in inputs},
        )
        fused = optimize_model(str(path), "bert", 12, 768, opt_level=1).model
        quantize_dynamic(fused, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
        return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
