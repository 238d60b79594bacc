"""Words and hashtags in any script, in the one folded form that terms and search compare.

Stores keep that form, in their indexes and as the names of terms and hashtags, so it cannot change.
"""

import re
import unicodedata
from collections.abc import Callable

import regex

_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER = r"\p{L}\p{M}\p{N}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[{_LETTER}]--[{_UNSPACED}]]+", regex.VERSION1)
_BREAK = regex.compile(rf"[^{_LETTER}{_UNSPACED}]")
_MAYBE_UNSPACED = re.compile(r"[^\x00-\u0dff]")
_HASHTAG = regex.compile(rf"[#＃](?<![{_LETTER}&/].)([{_LETTER}_\u200c\u200d]+)")
_LINK = re.compile(r"https?://\S+")

# What writers add or leave out at will: accents, Hebrew and Arabic vowels, stretching, the unseen.
_OPTIONAL = regex.compile(
    r"[\u0300-\u036f\u0640\p{Me}\p{Default_Ignorable_Code_Point}[\u0591-\u06ff&&\p{Mn}]]",
    regex.VERSION1,
)
# Signs that would unfold into letters of the word beside them.
_NO_PART_OF_A_WORD = regex.compile(r"[™℠ℹ¹²³⁰-⁹\ufdfa\ufdfb]")
_LETTER_FORMS = str.maketrans("ıٱىیکة", "iاييكه")
_PILE_OF_MARKS = regex.compile(r"\p{M}{31,}")

_ARABIC_WORD = re.compile(r"[ء-ي]{2,}\b")
_THE = ("ال", "بال", "كال", "لل")
_WITH_FOR = ("ب", "ل")
_AND = ("", "و", "ف")
_UNMISTAKABLE_LETTERS = 4
"""A shorter word with one letter before it is too often another word: وسم is not و and سم."""


class _Translation(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        if len(self) > 50_000:
            self.clear()
        self[code] = translated = self._translate(chr(code))
        return translated

    def apply(self, text: str) -> str:
        """Translate a text, and join its letters with the marks that are left."""
        text = text.translate(self)
        if len(text) > 1000:  # Joining sorts a letter's marks, in quadratic time.
            text = _PILE_OF_MARKS.sub(" ", text)
        return unicodedata.normalize("NFC", text)


def _fold_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    apart = unicodedata.normalize("NFKD", _NO_PART_OF_A_WORD.sub(" ", character))
    return _OPTIONAL.sub("", apart.casefold()).translate(_LETTER_FORMS)


_FOLDED = _Translation(_fold_character)
_SPACED = _Translation(lambda character: _BREAK.sub(" ", _fold_character(character)))
_JOINED = _Translation(lambda one: one if one == "_" else _SPACED[ord(one)].replace(" ", ""))


def fold(text: str) -> str:
    """Remove the differences of case, accent and letter form that do not make another word."""
    return text.lower() if text.isascii() else _FOLDED.apply(text)


def words_of(text: str) -> list[str]:
    """Return a text's folded words, links left out.

    In scripts written without spaces each character is a word, so a word there is a phrase.
    """
    spaced = _SPACED.apply(_LINK.sub(" ", text) if "://" in text else text)
    if spaced.isascii() or not _MAYBE_UNSPACED.search(spaced):
        return spaced.split()
    return _WORD.findall(spaced)


def hashtags_of(text: str) -> tuple[str, ...]:
    """Return a text's distinct hashtags, folded and without the #."""
    if "#" not in text and "＃" not in text:
        return ()
    tags = [tag.lower() if tag.isascii() else _JOINED.apply(tag) for tag in _HASHTAG.findall(text)]
    return tuple({tag: None for tag in tags if tag.strip("_0123456789")})


def term_name(term: str) -> str:
    """Return the folded name of a `#hashtag`, word or phrase; empty if it has no words.

    What cannot be a hashtag, such as `#covid-19`, is the phrase of its words.
    """
    if _HASHTAG.fullmatch(term.strip()) and (tags := hashtags_of(term)):
        return f"#{tags[0]}"
    return " ".join(words_of(term))


def spellings_of(name: str) -> list[str]:
    """Return a folded name, and the same with what Arabic joins in front: the, and, with, for."""
    if not (word := _ARABIC_WORD.match(name)):
        return [name]
    # An opening ال may be the article, as in اللقاح, or the word's own, as in التهاب.
    forms = [the + bare for the in _THE for bare in (name, name.removeprefix("ال"))]
    if len(word[0]) >= _UNMISTAKABLE_LETTERS:
        forms += [name, *(particle + name for particle in _WITH_FOR)]
    # Three lams in a row are written as two.
    return sorted({name, *((and_ + form).replace("للل", "لل") for and_ in _AND for form in forms)})
