"""The one name under which an object's spellings are counted together."""

import re

from tocsin.words import words_of

_WORDS_IN_A_HASHTAG = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_NOT_THE_NAME = re.compile(
    r"\A(?:(?:the|an?|this|that|these|those|your|their|our|my|any) )+|'s\b|@user|\bhttp\b",
    re.IGNORECASE,
)

# Health talk's commonest objects go by names that folding alone does not bring together.
_ALSO_CALLED = {
    "astrazeneca": "astra zeneca|az",
    "biontech": "bio ntech|bio n tech",
    "covid": "covid 19|covid19|coronavirus",
    "government": "governments|govts?|gov t|gov",
    "johnson & johnson": "j j|jnj|j and j|johnson johnson|johnson and johnson",
    "lockdown": "lockdowns",
    "mask": "masks",
    "passport": "passports",
    "vaccine": "vaccines|vaccinations?|vax|vaxx|jabs?",
}
_OTHER_NAME = re.compile("|".join(rf"\b({others})\b" for others in _ALSO_CALLED.values()))
_MAIN_NAMES = tuple(_ALSO_CALLED)


def target_name(mention: str) -> str:
    """Return the folded name of what a mention refers to; empty if it names nothing."""
    if mention.startswith("#"):
        mention = _WORDS_IN_A_HASHTAG.sub(" ", mention)
    name = " ".join(words_of(_NOT_THE_NAME.sub(" ", mention)))
    return _OTHER_NAME.sub(lambda match: _MAIN_NAMES[(match.lastindex or 1) - 1], name)
