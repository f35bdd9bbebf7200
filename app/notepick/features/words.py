"""A borrower's text as Porter stems."""

import html
import re
from functools import lru_cache

import Stemmer

_STAMP = re.compile(r"(?:borrower|\b\d{1,12}) added on \d\d/\d\d/\d\d(?:\d\d)? ?>")
_TAG = re.compile(r"</?[a-z][^<>]{0,200}>")
_WORD = re.compile(r"[a-z]{2,30}")


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    # One stemmer cannot be shared between threads, and a new one is cheap.
    return str(Stemmer.Stemmer("porter", 0).stemWord(word))


def stems(text: str) -> list[str]:
    """The stems of the first entry only.

    Later entries were added while the loan was listed, so a buyer at release never saw them, and having
    several is itself a sign of default.
    """
    for entry in _STAMP.split(html.unescape(text).lower()):
        if words := _WORD.findall(_TAG.sub(" ", entry)):
            return [stem(word) for word in words]
    return []
