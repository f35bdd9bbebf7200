"""Which words may be features."""

from collections import Counter
from collections.abc import Iterable

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from notepick.features.words import stem, stems

FEWEST_BORROWERS = 10
"""Rarer words could identify someone."""

MOST_WORDS = 5000

_PROTECTED = {
    "religion": """god gods jesus christ christian christmas xmas lord bless blessed pray prayer faith
        church chapel cathedral parish diocese archdiocese ministry minister pastor priest clergy chaplain
        rabbi imam reverend deacon bishop worship bible biblical gospel tithe missionary mission religion
        religious spiritual holy saint st trinity providence mercy grace sacred catholic baptist methodist
        lutheran presbyterian episcopal adventist mormon lds protestant evangelical jewish jew hebrew israel
        synagogue temple muslim islam islamic mosque hindu buddhist sikh atheist amen salvation ymca sinai
        easter seminary angel""",
    "race": """race racial ethnic black white african asian hispanic latino latina latin mexican mexico
        chinese china indian india korean japanese filipino vietnamese arab russian spanish italian irish
        native tribe tribal navajo cherokee caucasian minority immigrant immigration citizen citizenship
        bilingual""",
    "sex": """sex gender male female man men woman women girl boy guy gal lady ladies gentleman gentlemen
        sir madam mr mrs ms gay lesbian transgender waitress waiter hostess stewardess actress seamstress
        pregnant pregnancy maternity paternity fertility infertility ivf birth""",
    "age": """age aged aging old older oldest young younger youngest youth teen teenage teenager elder
        elderly senior sr junior jr retire retired retiree retirement pension medicare birthday born
        adult""",
    "family status": """family wife husband spouse married marry marriage marital wedding wed bride groom
        honeymoon engaged engagement fiance fiancee fianc newlywed ring divorce divorced separated
        separation ex widow widowed single couple partner girlfriend boyfriend alimony custody child
        children childcare daycare kid baby infant toddler newborn twin son daughter mother father mom mum
        dad parent brother sister sibling aunt uncle cousin niece nephew grandmother grandfather grandma
        grandpa grandparent grandchild grandchildren grandkid grandson granddaughter stepson stepdaughter
        adopt adoption dependent homemaker housewife we our us""",
    "disability": """disability disabled handicap handicapped wheelchair blind deaf impaired autism autistic
        cancer illness ill sick disease chronic diagnosed diagnosis mental depression injury injured stroke
        diabetes ssi ssdi""",
}


def _allowed(word: str, barred: set[str]) -> bool:
    # Job titles such as foreman and saleswoman name a sex too.
    return word not in barred and (word == "human" or not word.endswith(("man", "men")))


def learn_vocabulary(texts: Iterable[str | None]) -> tuple[dict[str, int], int]:
    """The allowed stems with the number of texts that use each, and the number of texts with any word."""
    borrowers: Counter[str] = Counter()
    written = 0
    for text, copies in Counter(texts).items():
        words = set(stems(text or ""))
        written += copies * bool(words)
        borrowers.update(dict.fromkeys(words, copies))
    barred = {
        stem(word)
        for word in (*ENGLISH_STOP_WORDS - {"bill", "interest"}, *" ".join(_PROTECTED.values()).split())
    }
    common = [
        word for word, count in borrowers.items() if count >= FEWEST_BORROWERS and _allowed(word, barred)
    ]
    common.sort(key=lambda word: (-borrowers[word], word))
    return {word: borrowers[word] for word in common[:MOST_WORDS]}, written
