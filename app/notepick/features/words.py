"""A borrower's text as Porter stems."""

import html
import re
from string import ascii_lowercase

import Stemmer

from notepick.memo import Memo

_STAMP = re.compile(r" added on \d\d/\d\d/\d\d(?:\d\d)? ?>")
_TAG = re.compile(r"</?[a-z][^<>]{0,200}>")
_LETTERS = bytes(code if chr(code) in ascii_lowercase else ord(" ") for code in range(256))
LONGEST_WORD = 30


def _stem(word: str) -> str:
    """Give a word's Porter stem, or "" for a run of letters too short or long to be a word."""
    # One stemmer cannot be shared between threads, and a new one is cheap.
    return str(Stemmer.Stemmer("porter", 0).stemWord(word)) if 2 <= len(word) <= LONGEST_WORD else ""


stem = Memo(_stem, 50_000, LONGEST_WORD).__getitem__


def stems(text: str) -> list[str]:
    """Stem the words of a text's first entry."""
    return list(filter(None, map(stem, first_words(text))))


def first_words(text: str) -> list[str]:
    """Split the first entry into runs of letters. A stamp begins with "Borrower" or a number.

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
