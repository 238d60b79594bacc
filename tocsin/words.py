"""Words and hashtags in any script, in the one folded form that terms and search compare."""

import unicodedata

import regex

_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER = r"\p{L}\p{M}\p{N}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[{_LETTER}]--[{_UNSPACED}]]+", regex.VERSION1)
_HASHTAG = regex.compile(rf"(?<![{_LETTER}&/])[#＃]([{_LETTER}_\u200c\u200d]+)")
_LINK = regex.compile(r"https?://\S+")
_ASCII_BREAKS = {code: " " for code in range(128) if not chr(code).isalnum()}

# What writers add or leave out at will: Latin accents, Arabic vowels and stretching, the invisible.
_OPTIONAL = regex.compile(
    r"[\u0300-\u036f\u064b-\u065f\u0640\u0670\p{Default_Ignorable_Code_Point}]+"
)
# Signs that would unfold into letters of the word beside them, and piles of marks, slow to sort.
_NO_PART_OF_A_WORD = regex.compile(r"[™℠¹²³⁰-⁹\ufdfa\ufdfb]|\p{M}{31,}")
_FOLDS = str.maketrans("ıٱىیکة٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "iاييكه" + "0123456789" * 2)


def fold(text: str) -> str:
    """Remove the differences of case, accent and letter form that do not make another word."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", _NO_PART_OF_A_WORD.sub(" ", text))
    return unicodedata.normalize("NFC", _OPTIONAL.sub("", apart.casefold()).translate(_FOLDS))


def words_of(text: str) -> list[str]:
    """Return a text's folded words, links left out.

    In scripts written without spaces each character is a word, so a word there is a phrase.
    """
    if "://" in text:
        text = _LINK.sub(" ", text)
    if text.isascii():
        return text.lower().translate(_ASCII_BREAKS).split()
    return _WORD.findall(fold(text))


def hashtags_of(text: str) -> tuple[str, ...]:
    """Return a text's distinct hashtags, folded and without the #."""
    if "#" not in text and "＃" not in text:
        return ()
    tags = (fold(tag) for tag in _HASHTAG.findall(text))
    return tuple(dict.fromkeys(tag for tag in tags if tag.strip("_0123456789")))


def term_name(term: str) -> str:
    """Return the folded name of a `#hashtag`, word or phrase; empty if it has no words.

    What cannot be a hashtag, such as `#covid-19`, is the phrase of its words.
    """
    if _HASHTAG.fullmatch(term.strip()) and (tags := hashtags_of(term)):
        return f"#{tags[0]}"
    return " ".join(words_of(term))
