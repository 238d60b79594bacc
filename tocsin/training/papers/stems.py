"""The cleaning that both the feature and the graph methods begin with."""

import snowballstemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tocsin.inference.view import view_of

_STEMMER = snowballstemmer.stemmer("english")


def plain_text(text: str) -> str:
    """Return a post without its links, mentions and hash signs."""
    return view_of(text).text.replace("@user", " ").replace("http", " ").replace("#", " ")


def stem_of(word: str) -> str:
    """Return a word's stem, or nothing for a stop word, a number or punctuation."""
    word = word.lower()
    if not (word.isascii() and word.isalpha()) or len(word) < 2 or word in ENGLISH_STOP_WORDS:
        return ""
    return str(_STEMMER.stemWord(word))
