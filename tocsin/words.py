"""Words and hashtags in any script, in the one folded form that terms and search compare."""

import unicodedata

import regex

_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER = r"\p{L}\p{M}\p{N}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[{_LETTER}]--[{_UNSPACED}]]+", regex.VERSION1)
_HASHTAG = regex.compile(rf"(?<![{_LETTER}&/])[#＃]([{_LETTER}_\u200c\u200d]+)")
_LINK = regex.compile(r"https?://\S+")
_ASCII_BREAKS = {code: " " for code in range(128) if not chr(code).isalnum()}

# Marks that writers add or leave out at will: Latin accents, Arabic vowels and stretching, joiners.
_OPTIONAL = [*range(0x300, 0x370), *range(0x64B, 0x660), 0x640, 0x670, 0x200C, 0x200D, 0xFE0F]
_FOLDS = str.maketrans("ıٱىیکة٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "iاييكه" + "0123456789" * 2)
_FOLDS |= dict.fromkeys(_OPTIONAL)  # type: ignore[arg-type]


def fold(text: str) -> str:
    """Remove the differences of case, accent and letter form that do not make another word."""
    if text.isascii():
        return text.lower()
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_FOLDS)
    return unicodedata.normalize("NFC", plain)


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
    """Return the folded name of a `#hashtag`, word or phrase; empty if it has no words."""
    tags = hashtags_of(term)
    if len(term.split()) == len(tags) == 1 and term.strip().startswith(("#", "＃")):
        return f"#{tags[0]}"
    return " ".join(words_of(term))
