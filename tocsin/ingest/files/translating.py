"""Dates as other languages write them, put into the English that `times` reads."""

import re

from tocsin.words import fold

# Arabic (both sets of months), French, Spanish, Portuguese, German, and East Asia's numbered dates.
_SPELLINGS = {
    "Jan": "يناير janv janvier ene enero janeiro januar",
    "Feb": "فبراير شباط fév févr février febrero fevereiro februar",
    "Mar": "مارس آذار mars marzo março mrz märz",
    "Apr": "أبريل نيسان avr avril abr abril",
    "May": "مايو أيار mai mayo maio",
    "Jun": "يونيو حزيران juin junio junho juni",
    "Jul": "يوليو تموز juil juillet julio julho juli",
    "Aug": "أغسطس آب août agosto",
    "Sep": "سبتمبر أيلول septembre septiembre set setembro",
    "Oct": "أكتوبر octobre octubre out outubro okt oktober",
    "Nov": "نوفمبر novembre noviembre novembro",
    "Dec": "ديسمبر décembre dic diciembre dez dezembro dezember",
    " AM ": "ص صباحا 上午 午前 오전",
    " PM ": "م مساء 下午 午後 오후",
    "-": "年 月 년 월",
    " ": "日 일 de à às um uhr klo kl",
}
_ENGLISH = {fold(word): english for english, words in _SPELLINGS.items() for word in words.split()}
_ENGLISH |= {
    "كانون الثاني": "Jan",
    "تشرين الاول": "Oct",
    "تشرين الثاني": "Nov",
    "كانون الاول": "Dec",
}
_WORD = re.compile(r"[日일]|(?:كانون |تشرين )?[^\W\d_]+")


def in_english(text: str) -> str:
    """Return a date in capitals and Western digits, with the words that are known translated."""
    folded = fold(text).replace("،", ",")
    return _WORD.sub(lambda word: _ENGLISH.get(word[0], word[0]), folded).upper()
