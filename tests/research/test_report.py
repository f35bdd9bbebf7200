from notepick.research.report import Section, new_figure, render
from notepick.research.tables import Table

HOSTILE = "<script>alert(1)</script> --><b>"


def page():
    figure, (axes,) = new_figure()
    axes.plot([0, 1], label=HOSTILE)
    axes.legend()
    return render(HOSTILE, [Section(HOSTILE, HOSTILE, [Table(HOSTILE, {HOSTILE: [HOSTILE]})], [figure])])


def test_text_stays_text_everywhere_in_a_report():
    assert "<script" not in page()
    assert "<b>" not in page()
    assert page().count("&lt;script&gt;") == 8


def test_the_same_results_give_the_same_file():
    assert page() == page()
