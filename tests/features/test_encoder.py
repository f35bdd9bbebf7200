import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from notepick.features.encoder import KNOWN, OUTSIDE, UNKNOWN, Encoder, raw_values
from notepick.features.words import stems
from notepick.training.sample import Sample
from notepick.training.vocabulary import learn_vocabulary


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("  Borrower added on 12/22/11 > Paying <b>bills</b> &amp; cards<br>", ["pai", "bill", "card"]),
        ("123456 added on 01/02/10 > generously<br/> 123456 added on 01/05/10 > more", ["gener"]),
        ("Running<br> Borrower added on 01/05/10 > later", ["run"]),
        ("<br>", []),
    ],
)
def test_text_is_the_first_entry_as_porter_stems(text, wanted):
    assert stems(text) == wanted


def test_protected_and_rare_words_are_never_features():
    texts = ["God willing, my disabled wife and I, a retired salesman, repay the kitchen"] * 10 + [
        "zebra"
    ] * 9
    assert set(learn_vocabulary(texts)[0]) == {"repai", "kitchen"}


def test_tfidf_matches_scikit_learn(history, bundle):
    sample = Sample.of(history, Encoder(bundle.encoding, history.loans.layout), [36, 60], history.issued > 0)
    words = bundle.encoding.vocabulary["desc"]
    written = [text for text in history.loans.texts["desc"] if stems(text or "")]
    peer = TfidfVectorizer(analyzer=stems, vocabulary=words, sublinear_tf=True, smooth_idf=False)
    wanted = peer.fit_transform(written).toarray()
    rows = np.array([bool(stems(text or "")) for text in history.loans.texts["desc"]])
    assert sample.tfidf[rows].toarray()[:, : len(words)] == pytest.approx(wanted, abs=1e-9)


def test_only_allowed_fields_reach_a_model(history, scorer):
    loans = history.loans.take(np.arange(50))
    needed = {c.name for c in loans.layout.columns if c.feature}
    bare = loans.without(c.name for c in loans.layout.columns if c.name not in needed)
    assert {"zip_code", "addr_state", "available", "list_d"}.isdisjoint(needed)
    assert np.array_equal(scorer.encoder.encode(loans).values, scorer.encoder.encode(bare).values)


def test_inputs_follow_their_knots_as_numpy_interpolates(starter, history):
    values, states, *_ = starter.encoder.encode(history.loans)
    checked = 0
    for place, one in enumerate(starter.bundle.encoding.inputs):
        if one.label is None:
            raw = raw_values(history.loans, one)
            known = ~np.isnan(raw)
            assert values[known, place] == pytest.approx(
                np.interp(raw[known], one.knots, one.scores), abs=1e-6
            )
            outside = ~np.isclose(raw, np.clip(raw, one.knots[0], one.knots[-1]), rtol=1e-6, atol=0)
            assert (states[:, place] == np.select([~known, outside], [UNKNOWN, OUTSIDE], KNOWN)).all()
            checked += (known & outside).sum()
    assert checked
