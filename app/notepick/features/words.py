"""A borrower's text as Porter stems."""

import html
import re
from functools import lru_cache
from string import ascii_lowercase

import Stemmer

_STAMP = re.compile(r" added on \d\d/\d\d/\d\d(?:\d\d)? ?>")
_TAG = re.compile(r"</?[a-z][^<>]{0,200}>")
_LETTERS = bytes(code if chr(code) in ascii_lowercase else ord(" ") for code in range(256))
LONGEST_WORD = 30


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    # One stemmer cannot be shared between threads, and a new one is cheap.
    return str(Stemmer.Stemmer("porter", 0).stemWord(word))


def is_word(letters: str) -> bool:
    return 2 <= len(letters) <= LONGEST_WORD


def stems(text: str) -> list[str]:
    return [stem(word) for word in first_words(text) if is_word(word)]


def first_words(text: str) -> list[str]:
    """The runs of letters in the first entry only. A stamp begins with "Borrower" or a number.

    Later entries were added while the loan was listed, so a buyer at release never saw them, and having
    several is itself a sign of default.
    """
    text = html.unescape(text).lower()
    if ">" not in text:  # so it has no stamp and no tag
        return _split(text)
    for entry in _STAMP.split(text.replace("borrower added on ", " added on ")):
        if words := _split(_TAG.sub(" ", entry)):
            return words
    return []


def _split(text: str) -> list[str]:
    return text.encode("ascii", "replace").translate(_LETTERS).decode().split()
