"""An untrained encoder, and posts in which each cue word is a technique."""

import json
import random

import transformers
from msgspec.structs import replace

from tocsin.inference.manifest import Architecture
from tocsin.training.recipe import Corpus, Recipe

FILLERS = "the clinic opens today and people come for a dose of care in town".split()  # noqa: SIM905
CUES = {"poison": "loaded_language", "sheeple": "name_calling"}
PROBE = "the people come for poison today"


def furnish(folder):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "unused", *FILLERS, *CUES]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder / "encoder")
    transformers.set_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(words), intermediate_size=64, **shape)
    encoder = transformers.BertModel(config)
    encoder.get_input_embeddings().weight.data *= 10  # Words stand out from their places.
    encoder.save_pretrained(folder / "encoder")

    dice = random.Random(0)
    for name, posts in (("posts.jsonl", 400), ("unseen.jsonl", 100)):
        (folder / name).write_text("\n".join(json.dumps(_post(dice)) for _ in range(posts)))
    return folder


def _post(dice):
    text = " ".join(dice.sample([*FILLERS, *CUES], 6))
    spans = [
        {"start": text.index(cue), "end": text.index(cue) + len(cue), "technique": name}
        for cue, name in CUES.items()
        if cue in text
    ]
    return {"text": text, "lang": "en", "spans": spans}


def recipe(folder, adapter_rank=None, **changes):
    base = Recipe(
        name="tiny",
        corpora=(Corpus(path=str(folder / "posts.jsonl"), hold_out=0.2),),
        architecture=Architecture(
            encoder=str(folder / "encoder"), adapter_rank=adapter_rank, lstm_size=16
        ),
        batch_tokens=64,
        learning_rate=3e-3,
    )
    return replace(base, **changes)
