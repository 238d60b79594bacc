import re

import numpy as np
import pytest

from tocsin.inference.target_names import target_name
from tocsin.inference.targets import links_in
from tocsin.inference.view import view_of

TEXT = "The Ministry's jab is poison. I live in Dale. It rains. Still it rains. That shot stings."


def place(words):
    return TEXT.index(words), TEXT.index(words) + len(words)


def links(**marks):
    """Link with a vector for each word that is like no other, but for 'shot' and 'jab'."""
    offsets = [match.span() for match in re.finditer(r"\w+", TEXT)]
    vectors = np.eye(len(offsets), dtype=np.float32)
    vectors[offsets.index(place("shot"))] = vectors[offsets.index(place("jab"))]
    tokens = ([(0, 0), *offsets], np.vstack([vectors[:1] * 0, vectors]))
    found = links_in(view_of(TEXT), tokens, **{"targets": [], "entities": []} | marks)
    return {
        (link.target, link.technique): (link.score, [TEXT[m.start : m.end] for m in link.mentions])
        for link in found
    }


def test_a_technique_counts_most_in_the_targets_own_sentence():
    techniques = {
        "loaded_language": (0.9, [place("poison")]),
        "doubt": (0.6, [place("I live")]),
        "repetition": (0.9, [place("Still it rains")]),
    }
    assert links(targets=[place("The Ministry's")], techniques=techniques) == {
        ("ministry", "loaded_language"): (0.9, ["The Ministry's"]),
        ("ministry", "doubt"): (0.3, ["The Ministry's"]),
    }


def test_a_name_that_is_only_nearby_is_not_linked():
    techniques = {"loaded_language": (0.7, [place("poison")])}
    assert links(entities=[place("Ministry"), place("Dale")], techniques=techniques) == {
        ("ministry", "loaded_language"): (0.35, ["Ministry"])
    }


def test_an_object_is_widened_to_its_other_mentions():
    techniques = {"exaggeration": (0.8, [place("stings")])}
    assert links(targets=[place("jab")], techniques=techniques) == {
        ("vaccine", "exaggeration"): (0.8, ["jab", "shot"])
    }


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("pfizer", ["Pfizer", "#pfizer", "PFIZER's"]),
        ("bill gates", ["Bill Gates", "#BillGates", "bill gates'"]),
        ("astrazeneca vaccine", ["the #AstraZeneca vaccines", "Astra-Zeneca jab", "AZ vax"]),
        ("johnson & johnson", ["J&J", "Johnson and Johnson", "#JohnsonAndJohnson"]),
        ("وزاره الصحه", ["وزارة الصحة", "#وزارة_الصحة"]),
        ("", ["@user", "http"]),
    ],
)
def test_spellings_share_one_name(name, spellings):
    assert {target_name(spelling) for spelling in spellings} == {name}
