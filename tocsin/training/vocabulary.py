"""Pruning an encoder's vocabulary to one language, which is most of a small model's size."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import regex
from tokenizers import Tokenizer

from tocsin.errors import ModelError


def prune(tokenizer: Tokenizer, texts: Sequence[str], size: int) -> tuple[Tokenizer, list[int]]:
    """Return a tokeniser of about `size` tokens, and the old id of each of them.

    The tokens that the texts use come first. The room left goes to the commonest of the others
    that are spelt in the texts' main letters, so that words unseen in training still split well.
    """
    spec = json.loads(tokenizer.to_str())
    if spec["model"]["type"] not in ("WordPiece", "Unigram"):
        raise ModelError("Only WordPiece and Unigram vocabularies can be pruned: unset vocabulary.")
    used = Counter(token for encoding in tokenizer.encode_batch(texts) for token in encoding.ids)
    letters = Counter(regex.findall(r"\p{L}", "".join(texts)))
    alphabet = {letter for letter, count in letters.items() if count > letters.total() / 2000}
    special = {token["id"] for token in spec["added_tokens"]}
    tokens = {old: token for token, old in tokenizer.get_vocab().items()}

    def rank(old: int) -> tuple[bool, int, bool, int]:
        spelling = set(tokens[old].removeprefix("##").removeprefix("▁"))
        return old not in special, -used[old], not spelling <= alphabet, old

    kept = sorted(sorted(tokens, key=rank)[:size])
    new_ids = {old: new for new, old in enumerate(kept)}
    _renumber(spec, new_ids)
    return Tokenizer.from_str(json.dumps(spec)), kept


def _renumber(spec: dict[str, Any], new_ids: dict[int, int]) -> None:
    model = spec["model"]
    if model["type"] == "Unigram":
        model["vocab"] = [model["vocab"][old] for old in new_ids]
        model["unk_id"] = new_ids[model["unk_id"]]
    else:
        model["vocab"] = {
            token: new_ids[old] for token, old in model["vocab"].items() if old in new_ids
        }
    for token in spec["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    for marker in (spec["post_processor"] or {}).get("special_tokens", {}).values():
        marker["ids"] = [new_ids[old] for old in marker["ids"]]
