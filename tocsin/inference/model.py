"""One trained model for one language: texts in, analyses out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from tocsin.inference import layout
from tocsin.inference.deciding import decide
from tocsin.inference.engines import Engine, Floats
from tocsin.inference.manifest import TOKENIZER_FILE, Manifest
from tocsin.inference.reading import Reading
from tocsin.inference.view import view_of
from tocsin.inference.windows import Windower
from tocsin.records import Analysis


class Model:
    """A network with its tokeniser and thresholds, under one labelling scheme."""

    def __init__(self, folder: Path, manifest: Manifest, engine: Engine, scheme: int) -> None:
        self._manifest = manifest
        self._scheme = scheme
        self._engine = engine
        self._windower = Windower(Tokenizer.from_file(str(folder / TOKENIZER_FILE)))

    def analyse(self, texts: Sequence[str]) -> list[Analysis]:
        """Analyse texts in this model's language."""
        return decide(self.read(texts), self._manifest, self._scheme) if texts else []

    def read(self, texts: Sequence[str]) -> Reading:
        """Run the network."""
        views = [view_of(text) for text in texts]
        windows = self._windower([view.text for view in views])
        columns, chains = layout.columns_under(self._scheme), layout.chains_under(self._scheme)
        longest = max(len(window.ids) for window in windows)
        logits = np.empty((len(windows), len(columns)), np.float32)
        emissions = np.full((len(windows), len(chains), longest), layout.IMPOSSIBLE, np.float32)
        vectors: dict[int, Floats] = {}
        for group in self._engine.batches(windows):
            labels, tags, tokens = self._engine.run([windows[index] for index in group])
            logits[group] = labels[:, columns]
            emissions[group, :, : tags.shape[1]] = tags.transpose(0, 2, 1)[:, chains]
            for index, padded_vectors in zip(group, tokens, strict=True):
                vectors[index] = padded_vectors[: len(windows[index].ids)]
        return Reading(views, windows, logits, emissions, [vectors[i] for i in sorted(vectors)])
