"""The `Analyser` that runs in this process: a model for each language, on every core."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tocsin.errors import ModelError
from tocsin.inference.loading import load_model, model_folders
from tocsin.inference.manifest import Manifest, read_manifest
from tocsin.inference.model import Model
from tocsin.records import Analysis

_CHUNK_CHARACTERS = {"cpu": 64_000, "cuda": 400_000}


class LocalAnalyser:
    """Routes each text to its language's model, which is loaded when it is first needed."""

    def __init__(
        self,
        model: str = "compact",
        *,
        scheme: str | None = None,
        device: str = "cpu",
        threads: int | None = None,
    ) -> None:
        self._folders = model_folders(model)
        self._manifests = {lang: read_manifest(folder) for lang, folder in self._folders.items()}
        self._schemes = _schemes(self._manifests, scheme)
        self._device = device
        self._threads = threads or usable_cores()
        self._models: dict[str, Model] = {}
        self._loading = threading.Lock()
        self._pool = ThreadPoolExecutor(self._threads, "analyser")

    def analyse(self, texts: Sequence[str], langs: Sequence[str | None]) -> list[Analysis | None]:
        """Analyse each text; None for one in a language that no model covers."""
        by_lang = defaultdict(list)
        for index, lang in enumerate(langs):
            if lang in self._folders:
                by_lang[lang].append(index)
        jobs = [
            (chunk, self._pool.submit(self._model(lang).analyse, [texts[i] for i in chunk]))
            for lang, indices in by_lang.items()
            for chunk in self._chunks(indices, texts)
        ]
        results: list[Analysis | None] = [None] * len(texts)
        for chunk, job in jobs:
            for index, analysis in zip(chunk, job.result(), strict=True):
                results[index] = analysis
        return results

    def versions(self) -> dict[str, str]:
        """Return the `name@version` of the model used for each language covered."""
        return {
            lang: one.version_under(self._schemes[lang]) for lang, one in self._manifests.items()
        }

    def unreliable(self) -> dict[str, frozenset[str]]:
        """Return, for each language, the techniques too imprecise to raise a default alert."""
        return {
            lang: manifest.schemes[self._schemes[lang]].unreliable
            for lang, manifest in self._manifests.items()
        }

    def _model(self, lang: str) -> Model:
        with self._loading:
            if lang not in self._models:
                self._models[lang] = load_model(
                    self._folders[lang], scheme=self._schemes[lang], device=self._device
                )
            return self._models[lang]

    def _chunks(self, indices: list[int], texts: Sequence[str]) -> Iterator[list[int]]:
        """Split the work evenly over the threads, in pieces small enough to bound memory.

        Texts of like length go together, which fills the engine's micro-batches.
        """
        share = sum(len(texts[index]) for index in indices) / self._threads
        limit = min(_CHUNK_CHARACTERS[self._device], share)
        chunk, size = [], 0
        for index in sorted(indices, key=lambda index: -len(texts[index])):
            chunk.append(index)
            size += len(texts[index])
            if size >= limit:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk


def usable_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _schemes(manifests: dict[str, Manifest], wanted: str | None) -> dict[str, int]:
    """Use the wanted scheme in each language whose model has it, and the default in the others."""
    names = {lang: manifest.scheme_names for lang, manifest in manifests.items()}
    known = sorted({name for some in names.values() for name in some})
    if wanted is not None and wanted not in known:
        raise ModelError(
            f"There is no labelling scheme {wanted!r}: give one of {', '.join(known)}."
        )
    return {lang: some.index(wanted) if wanted in some else 0 for lang, some in names.items()}
