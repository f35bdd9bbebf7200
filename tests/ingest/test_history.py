import gzip

import numpy as np
import pytest

from notepick.errors import InputError
from notepick.ingest import assume_payments, read_history
from notepick.loans.history import DEFAULTED, REPAID, RUNNING
from notepick.loans.months import parse_month
from tests import madeup
from tests.ingest.saving import FORMATS

STATUS = {"repaid": REPAID, "charged off": DEFAULTED, "late": RUNNING, "current": RUNNING}
YOUNG = {"first": "2010-01", "last": "2014-12", "as_of": "2015-03"}
ROWS = madeup.history_rows(600, **YOUNG)


@pytest.fixture
def history_of(tmp_path):
    def read(*files, **options):
        for place, rows in enumerate(files):
            (tmp_path / str(place)).write_bytes(rows if isinstance(rows, bytes) else madeup.to_csv(rows))
        return read_history([tmp_path / str(place) for place in range(len(files))], **options)

    return read


def without(rows, *names):
    return [{name: cell for name, cell in row.items() if name not in names} for row in rows]


@pytest.mark.parametrize(
    ("platform", "absent"),
    [
        ("lendingclub", ()),
        ("lendingclub", ("last_pymnt_d", "last_credit_pull_d")),
        ("prosper", ()),
        ("prosper", ("ClosedDate", "LoanMonthsSinceOrigination")),
    ],
)
def test_outcomes_are_those_that_were_drawn_with_or_without_dates(history_of, platform, absent):
    truth = madeup.issued_loans(3000, platform=platform, **YOUNG)
    history = history_of(without(madeup.history_rows(3000, platform=platform, **YOUNG), *absent))
    status = np.array([STATUS[loan.state] for loan in truth])
    paid = np.array([loan.paid for loan in truth])
    ended, defaulted = status != RUNNING, status == DEFAULTED
    assert min(np.bincount(status)) > 100
    assert [(source.as_of, source.used, source.left_out) for source in history.sources] == [
        ("2015-03", 3000, {})
    ]
    assert history.issued.tolist() == history.loans.role("listed").tolist() == [loan.issued for loan in truth]
    np.testing.assert_array_equal(history.status, status)
    np.testing.assert_array_equal(history.end_age, ended * (paid + defaulted))
    np.testing.assert_array_equal(history.last_payment_age, ended * paid)
    received = np.array([1 + (loan.interest - loan.balance) / loan.amount for loan in truth])
    recovered = np.array([0.82 * loan.recovered / loan.amount for loan in truth])
    np.testing.assert_allclose(history.received, np.where(ended, received, np.nan), atol=2e-5)
    np.testing.assert_allclose(history.recovered, np.where(ended, recovered, np.nan), atol=2e-5)


@pytest.mark.parametrize("form", FORMATS)
def test_a_history_may_come_in_any_format(history_of, form):
    got, expected = history_of(gzip.compress(FORMATS[form](ROWS[:150]))), history_of(ROWS[:150])
    np.testing.assert_array_equal(got.loans.numbers, expected.loans.numbers)
    np.testing.assert_array_equal(got.end_age, expected.end_age)


LOAN = {"loan_amnt": 20000, "funded_amnt": 10000, "term": 36, "int_rate": 12, "issue_d": "Jan-2014"}
INSTALMENT = 332.15


@pytest.mark.parametrize(
    ("status", "instalments", "last_payment", "expected"),
    [
        ("Charged Off", 6, "Aug-2014", (DEFAULTED, 7, 7)),  # the last payment was a part of one
        ("Charged Off", 6, "Dec-2014", (DEFAULTED, 11, 11)),
        ("Charged Off", 9, "Jul-2014", (DEFAULTED, 7, 6)),
        ("Charged Off", 0, None, (DEFAULTED, 1, 0)),
        ("Default", 6, "Jul-2014", (DEFAULTED, 7, 6)),
        ("Late (31-120 days)", 7, "Aug-2014", (DEFAULTED, 8, 7)),
        ("Late (31-120 days)", 8, "Sep-2014", (RUNNING, 0, 0)),
        ("Fully Paid", 30.2, "Jan-2014", (REPAID, 1, 1)),
    ],
)
def test_when_a_part_funded_loan_ended(history_of, status, instalments, last_payment, expected):
    row = LOAN | {"loan_status": status, "total_pymnt": instalments * INSTALMENT + 500, "recoveries": 500}
    history = history_of([row | {"last_pymnt_d": last_payment}], as_of=parse_month("2015-01"))
    assert (history.status[0], history.end_age[0], history.last_payment_age[0]) == expected
    if expected[0] != RUNNING:
        assert history.received[0] == pytest.approx(instalments * INSTALMENT / 10000)


def test_a_payoff_without_date_or_total_is_marked_untimed(history_of):
    rows = without(madeup.history_rows(200, platform="prosper"), "ClosedDate", "LP_CustomerPayments")
    history = history_of(rows)
    repaid = history.take(history.status == REPAID)
    assert len(repaid) > 100
    assert (repaid.end_age == repaid.loans.term_months).all()
    assert (repaid.last_payment_age == 0).all()
    assert np.isnan(history.received).all()


def test_rows_left_out_are_counted_by_reason(history_of):
    faults = [
        {"loan_status": "Does not meet the credit policy. Status:Charged Off"},
        {"loan_status": "Abducted"},
        {"int_rate": "high"},
        {"issue_d": None},
        {"issue_d": "Jan-2020"},
    ]
    rows = [*ROWS, ROWS[0], *(ROWS[1] | {"id": place} | fault for place, fault in enumerate(faults))]
    [source] = history_of(madeup.to_csv(rows) + b'"77","1000', as_of=parse_month("2015-03")).sources
    assert source.used == 600
    assert source.left_out == dict.fromkeys(
        ["outside the credit policy", "unusable loan_status", "unusable int_rate", "no issue date",
         "issued after the status month", "the same loan as another row", "cut off or misaligned"], 1
    )  # fmt: skip


@pytest.mark.parametrize("absent", [(), ("id",)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_loan_in_two_files_counts_once_with_its_later_status(history_of, absent, order):
    later = madeup.history_rows(600, **YOUNG | {"as_of": "2018-01"})
    history = history_of(*[ROWS, without(later[:400], *absent)][::order])
    assert [(source.as_of, source.used) for source in history.sources][::order] == [
        ("2015-03", 200),
        ("2018-01", 400),
    ]


def test_rows_without_ids_that_agree_in_every_column_are_one_loan(history_of):
    history = history_of(without(ROWS * 3, "id"))
    assert (len(history), history.sources[0].left_out) == (600, {"the same loan as another row": 1200})


def test_distinct_loans_with_the_same_facts_are_never_merged(history_of):
    few = ("loan_amnt", "term", "int_rate", "issue_d", "loan_status")
    assert len(history_of([{name: row[name] for name in few} for row in ROWS * 2])) == 1200
    assert len(history_of(without(ROWS + [row | {"open_acc": 77} for row in ROWS], "id"))) == 1200
    assert len(history_of(ROWS, [row | {"id": row["id"] + 5000} for row in ROWS])) == 1200


def test_a_loan_is_known_in_a_file_that_only_estimates_its_issue_month(history_of):
    assert len(history_of(ROWS, without([row | {"issue_d": "Jan-2012"} for row in ROWS], "id"))) == 600


def test_a_column_that_a_file_leaves_empty_is_unknown_not_never(history_of):
    history = history_of([row | {"mths_since_last_delinq": None} for row in ROWS])
    assert np.isnan(history.loans["mths_since_last_delinq"]).all()
    collected = history.issued >= parse_month("2012-08")
    np.testing.assert_array_equal(np.isnan(history.loans["mths_since_last_major_derog"]), ~collected)


DATES = ("last_pymnt_d", "last_credit_pull_d")
PAYMENTS = ("total_pymnt", "total_rec_prncp", "total_rec_int", "recoveries", "collection_recovery_fee")
MANY = madeup.history_rows(3000, **YOUNG)


@pytest.mark.parametrize("absent", [(), DATES])
@pytest.mark.parametrize("dropped", [("Current",), ("Current", "Late", "In Grace")])
def test_a_file_without_its_current_loans_keeps_only_the_terms_that_have_ended(history_of, dropped, absent):
    history = history_of(
        without([row for row in MANY if not row["loan_status"].startswith(dropped)], *absent)
    )
    [source] = history.sources
    assert source.as_of == "2015-03"
    assert (history.issued + history.loans.term_months <= history.as_of).all()
    assert source.left_out["term not ended, in a file of finished loans only"] > 200
    assert "still being paid" in source.notes[-1]


def test_finished_loans_without_payments_or_dates_need_their_status_month_stated(history_of):
    finished = [row for row in MANY if row["loan_status"] in ("Fully Paid", "Charged Off")]
    rows = without(finished, *DATES, *PAYMENTS)
    with pytest.raises(InputError, match="--as-of"):
        history_of(rows)
    assert len(history_of(rows, as_of=parse_month("2015-03"))) == len(history_of(finished))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("repaid_for_each_default", [1, 1.2])
def test_a_rebalanced_file_is_refused(history_of, repaid_for_each_default, split):
    rows = madeup.history_rows(3000)
    bad, good = (
        [row for row in rows if row["loan_status"] == name] for name in ("Charged Off", "Fully Paid")
    )
    good = good[: int(repaid_for_each_default * len(bad))]
    with pytest.raises(InputError, match="rebalanced"):
        history_of(*([bad, good] if split else [bad + good]))


def test_a_default_that_part_payments_put_off_never_counts_as_a_survivor(history_of):
    row = LOAN | {"loan_status": "Charged Off", "total_pymnt": 6 * INSTALMENT, "last_pymnt_d": "Dec-2014"}
    final = history_of([row], as_of=parse_month("2018-01"))
    for month in range(parse_month("2014-02"), parse_month("2016-01")):
        then = final.known_at(month).observed()
        assert then.defaulted[0] == (final.end_age[0] <= then.window[0])


def test_recoveries_inside_the_total_paid_are_told_by_their_fee_and_counted_once(history_of):
    row = LOAN | {"loan_status": "Charged Off", "total_pymnt": 6 * INSTALMENT + 1000}
    history = history_of([row | {"collection_recovery_fee": 160}], as_of=parse_month("2018-01"))
    assert history.end_age[0] == 7
    assert (history.received[0], history.recovered[0]) == pytest.approx((6 * INSTALMENT / 10000, 0.084))
    assert "collection fees" in history.sources[0].notes[0]
    assert history_of(ROWS).sources[0].notes == []


def test_payments_that_are_derived_from_status_and_dates_are_close_to_the_true_ones(history_of):
    rows = madeup.history_rows(3000, platform="prosper")
    truth = history_of(rows)
    blank = {"LP_CustomerPayments": None, "LP_GrossPrincipalLoss": None}
    rows = [
        row | blank | ({"ClosedDate": None} if row["LoanStatus"] == "Completed" else {}) if index % 2 else row
        for index, row in enumerate(rows)
    ]
    derived, notes = assume_payments(history_of(rows))
    assert len(notes) == 3
    for status in (REPAID, DEFAULTED):
        own = truth.status == status
        assert derived.received[own].mean() == pytest.approx(truth.received[own].mean(), abs=0.004)
        assert derived.last_payment_age[own].mean() == pytest.approx(
            truth.last_payment_age[own].mean(), abs=0.6
        )
    assert derived.recovered.sum() == pytest.approx(truth.recovered.sum(), rel=0.2)
    assert assume_payments(truth)[1] == []


def test_a_repeated_text_is_one_object(history_of):
    titles = history_of(ROWS).loans.texts["emp_title"]
    assert len(set(map(id, titles))) == len(set(titles))


def test_progress_ends_at_the_files_size(history_of):
    calls, data = [], madeup.to_csv(ROWS)
    history_of(data, progress=lambda *call: calls.append(call))
    assert calls[-1] == ("Reading 0", len(data), len(data))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "at least one"),
        ([without(ROWS, "loan_status")], r"status \(loan_status\) is missing"),
        ([without(ROWS, "issue_d")], "no issue date"),
        ([ROWS[:10] + [row | {"term": "?"} for row in ROWS]], "unusable term: 600"),
        ([ROWS, madeup.history_rows(10, platform="prosper")], "Prosper's field names"),
    ],
)
def test_what_cannot_teach_is_refused_with_the_cause(history_of, files, cause):
    with pytest.raises(InputError, match=cause):
        history_of(*files)


def test_a_file_reads_alike_in_chunks_of_any_size(history_of, monkeypatch):
    rows = without(ROWS + ROWS[:50], "id")
    expected = history_of(rows)
    monkeypatch.setattr("notepick.ingest.delimited.BLOCK_BYTES", 40_000)
    monkeypatch.setattr("notepick.ingest.history._LARGE_CHUNK", 200)
    history = history_of(rows)
    assert (len(history), history.loans.texts) == (600, expected.loans.texts)
    np.testing.assert_array_equal(history.loans.numbers, expected.loans.numbers)
    np.testing.assert_array_equal(history.received, expected.received)
