"""The one space that every model's embedding is taught to lie in.

It is a multilingual sentence model's output, centred and projected onto its main axes over health
posts. The projection is shipped, because changing it would part new embeddings from stored ones.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import diskcache
import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from platformdirs import user_cache_path

from tocsin.inference.manifest import EMBEDDING_SPACE
from tocsin.inference.windows import Windower, micro_batches, padded
from tocsin.records import EMBEDDING_SIZE
from tocsin.training.precision import mixed_precision, training_device

SENTENCE_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PROJECTION = Path(__file__).with_name(f"{EMBEDDING_SPACE}.npz")


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    """Return each text's place in the space, as a unit vector."""
    with np.load(PROJECTION) as projection:
        vectors = (_sentence_vectors(texts) - projection["mean"]) @ projection["axes"]
    return _unit(vectors)


def fit_projection(texts: Sequence[str], path: Path) -> None:
    """Define a new space from a sample of texts. It needs a new `EMBEDDING_SPACE` name."""
    vectors = _sentence_vectors(texts)
    mean = vectors.mean(0)
    axes = np.linalg.svd(vectors - mean, full_matrices=False).Vh[:EMBEDDING_SIZE].T
    np.savez(path, mean=mean, axes=axes.astype(np.float16))


def _sentence_vectors(texts: Sequence[str]) -> NDArray[np.float32]:
    """Run the sentence model, keeping the result: teacher, student and resumed runs all need it."""
    keys = [hashlib.sha256(text.encode()).digest() for text in texts]
    with diskcache.Cache(user_cache_path("tocsin") / EMBEDDING_SPACE) as kept:
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in kept}
        if missing:
            vectors = _run(list(missing.values())).astype(np.float16)
            with kept.transact():
                for key, vector in zip(missing, vectors, strict=True):
                    kept[key] = vector.tobytes()
        return np.array([np.frombuffer(kept[key], np.float16) for key in keys], np.float32)


def _run(texts: Sequence[str]) -> NDArray[np.float32]:
    windower, model = _sentence_model()
    windows = windower(texts)
    sums = np.zeros((len(texts), model.config.hidden_size), np.float32)
    for group in micro_batches(windows, 2048):
        batch = [windows[index] for index in group]
        ids, mask = (torch.from_numpy(array).to(model.device) for array in padded(batch))
        with torch.inference_mode(), mixed_precision():
            states = model(ids, attention_mask=mask).last_hidden_state * mask[..., None]
        np.add.at(sums, [window.owner for window in batch], states.float().sum(1).cpu().numpy())
    return _unit(sums)


@cache
def _sentence_model() -> tuple[Windower, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(SENTENCE_MODEL).backend_tokenizer
    model = transformers.AutoModel.from_pretrained(SENTENCE_MODEL)
    return Windower(tokenizer), model.to(training_device())


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    unit: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit
