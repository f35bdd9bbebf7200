"""LendingClub. Columns bear their LoanStats names; rates and ratios are in percent."""

import numpy as np

from notepick.loans.cashflows import Fee
from notepick.loans.columns import NEVER
from notepick.numeric import Floats
from notepick.platforms.fields import STATES, Field, count, dollars, flag, month, months, percent, total
from notepick.platforms.platform import STANDINGS, Columns, Notes, OrderFormat, Payments, Platform

GRADES = tuple("ABCDEFG")
SUB_GRADES = tuple(f"{grade}{step}" for grade in GRADES for step in range(1, 6))
PURPOSES = {  # the code, and the label in the browse-notes downloads
    "debt_consolidation": "Debt consolidation", "credit_card": "Credit card refinancing",
    "home_improvement": "Home improvement", "major_purchase": "Major purchase", "small_business": "Business",
    "car": "Car financing", "medical": "Medical expenses", "moving": "Moving and relocation",
    "vacation": "Vacation", "house": "Home buying", "wedding": "Wedding expenses",
    "renewable_energy": "Green loan", "educational": "Learning and training", "other": "Other",
}  # fmt: skip
STATUSES = {
    **dict.fromkeys(("Issued", "Issuing", "In Review", "In Funding", "Not Yet Issued"), "current"),
    **dict.fromkeys(("In Grace Period", "Late (16-30 days)", "Late (31-120 days)"), "late"),
    **dict.fromkeys(("Charged Off", "Default"), "defaulted"),
    "Fully Paid": "repaid",
}
_OUTSIDE_POLICY = {
    f"Does not meet the credit policy. Status:{status}": "outside the credit policy"
    for status in (*STATUSES, "Current")
}
_NOT_STATED = -1.0
_ZEROS_END = 2009 * 12
_API_KEYS = """
id memberId loanAmount fundedAmount term intRate expDefaultRate serviceFeeRate installment grade subGrade
empLength homeOwnership annualInc isIncV acceptD expD listD creditPullD reviewStatusD reviewStatus desc
purpose addrZip addrState investorCount ilsExpD initialListStatus empTitle accNowDelinq accOpenPast24Mths
bcOpenToBuy percentBcGt75 bcUtil dti delinq2Yrs delinqAmnt earliestCrLine ficoRangeLow ficoRangeHigh
inqLast6Mths mthsSinceLastDelinq mthsSinceLastRecord mthsSinceRecentInq mthsSinceRecentRevolDelinq
mthsSinceRecentBc mortAcc openAcc pubRec totalBalExMort revolBal revolUtil totalBcLimit totalAcc
totalIlHighCreditLimit numRevAccts mthsSinceRecentBcDlq pubRecBankruptcies numAcctsEver120Ppd
chargeoffWithin12Mths collections12MthsExMed taxLiens mthsSinceLastMajorDerog numSats numTlOpPast12m
moSinRcntTl totHiCredLim totCurBal avgCurBal numBcTl numActvBcTl numBcSats pctTlNvrDlq numTl90gDpd24m
numTl30dpd numTl120dpd2m numIlTl moSinOldIlAcct numActvRevTl moSinOldRevTlOp moSinRcntRevTlOp totalRevHiLim
numRevTlBalGt0 numOpRevTl totCollAmt applicationType annualIncJoint dtiJoint isIncVJoint openAcc6m openIl6m
openActIl openIl12m openIl24m mthsSinceRcntIl totalBalIl iLUtil openRv12m openRv24m maxBalBc allUtil inqFi
totalCuTl inqLast12m mtgPayment housingPayment revolBalJoint secAppFicoRangeLow secAppFicoRangeHigh
secAppEarliestCrLine secAppInqLast6Mths secAppMortAcc secAppOpenAcc secAppRevolUtil secAppOpenIl6m
secAppOpenActIl secAppNumRevAccts secAppChargeoffWithin12Mths secAppCollections12MthsExMed
secAppMthsSinceLastMajorDerog disbursementMethod
"""

# fmt: off
FIELDS = (
    Field(name="loan_amnt", label="loan amount", api="loanAmount", unit="dollars", low=25, high=1e6,
          feature=True),
    Field(name="term", label="term", unit="months", low=1, high=120, format="term", feature=True,
          timing=True),
    Field(name="int_rate", label="interest rate", api="intRate", aliases=("INTEREST_RATE",), unit="percent",
          low=1, high=50, feature=True, timing=True),
    Field(name="grade", label="grade", kind="rank", choices=GRADES),
    Field(name="sub_grade", label="sub-grade", api="subGrade", kind="rank", choices=SUB_GRADES, feature=True,
          timing=True),
    Field(name="purpose", label="purpose", kind="category", choices=tuple(PURPOSES),
          synonyms={label: code for code, label in PURPOSES.items()}, feature=True),
    Field(name="annual_inc", label="annual income", api="annualInc", aliases=("ANNUAL_INCOME",),
          unit="dollars", feature=True),
    Field(name="dti", label="debt-to-income ratio", aliases=("DEBT_TO_INCOME_RATIO",), unit="percent",
          high=999, codes=True, feature=True, timing=True),
    Field(name="emp_length", label="length of employment", unit="years", high=10, empty=_NOT_STATED,
          companion="annual_inc", format="employment", feature=True, timing=True),
    Field(name="empLength", label="length of employment", aliases=("EMPLOYMENT_LENGTH",), unit="months",
          high=1200, empty=_NOT_STATED, companion="annual_inc", kept=False, fills="emp_length"),
    flag("employment_stated", "employment stated", derived_from="emp_length", feature=True),
    Field(name="home_ownership", label="home ownership", api="homeOwnership", kind="category",
          choices=("RENT", "MORTGAGE", "OWN", "OTHER"), synonyms={"NONE": "OTHER", "ANY": "OTHER"},
          feature=True),
    Field(name="application_type", label="application type", api="applicationType", kind="category",
          choices=("INDIVIDUAL", "JOINT"), synonyms={"Joint App": "JOINT", "DIRECT_PAY": "INDIVIDUAL"}),
    total("annual_inc_joint", "joint annual income", "ANNUAL_INCOME_JOINT", api="annualIncJoint"),
    Field(name="dti_joint", label="joint debt-to-income ratio", api="dtiJoint", unit="percent", high=999,
          kept=False),
    Field(name="addr_state", label="state", api="addrState", aliases=("ADDRESS_STATE",), kind="category",
          choices=STATES),
    Field(name="zip_code", label="zip code", api="addrZip", aliases=("ADDRESS_ZIP",), high=999,
          format="zip"),
    month("list_d", "listing date", "listD", "LISTING_DATE", kept=True),
    month("issue_d", "issue date"),
    total("funded_amnt", "amount funded so far", api="fundedAmount"),
    Field(name="available", label="amount still on offer", unit="dollars", derived_from="funded_amnt"),
    Field(name="desc", label="description", aliases=("DESCRIPTION",), kind="text", feature=True),
    Field(name="emp_title", label="job title", api="empTitle", aliases=("emp_name",), kind="text",
          feature=True),

    count("fico_range_low", "FICO score", "ficoRangeLow", unit="points", low=300, high=850, codes=False),
    count("fico_range_high", "top of the FICO band", "ficoRangeHigh", unit="points", low=300, high=854,
          codes=False, feature=False),
    month("earliest_cr_line", "first credit line", "earliestCrLine", "EARLIEST_CREDIT_LINE_DATE",
          low=1920 * 12, format="credit_date", bureau=True),
    months("credit_age", "age of the credit history", derived_from="earliest_cr_line", high=1200),
    count("inq_last_6mths", "inquiries in 6 months", "inqLast6Mths", "INQUIRIES_IN_LAST_6_MONTHS"),
    count("delinq_2yrs", "delinquencies in 2 years", "delinq2Yrs", "DELINQUENCIES_IN_LAST_2_YEARS"),
    count("open_acc", "open accounts", "openAcc", "OPEN_ACCOUNTS"),
    count("total_acc", "total accounts", "totalAcc", "TOTAL_ACCOUNTS"),
    count("pub_rec", "public records", "pubRec", "PUBLIC_RECORDS"),
    count("pub_rec_bankruptcies", "bankruptcies", "pubRecBankruptcies"),
    count("tax_liens", "tax liens", "taxLiens"),
    count("acc_now_delinq", "accounts now delinquent", "accNowDelinq", "ACCOUNTS_NOW_DELINQUENT"),
    count("collections_12_mths_ex_med", "non-medical collections in 12 months", "collections12MthsExMed"),
    count("chargeoff_within_12_mths", "charge-offs in 12 months", "chargeoffWithin12Mths"),
    dollars("delinq_amnt", "amount delinquent", "delinqAmnt", "DELINQUENT_AMOUNT"),
    dollars("revol_bal", "revolving balance", "revolBal", "REVOLVING_BALANCE"),
    percent("revol_util", "revolving utilisation", "revolUtil", "REVOLVING_UTILIZATION"),
    months("mths_since_last_delinq", "months since a delinquency", "mthsSinceLastDelinq",
           "MONTHS_SINCE_LAST_DELINQUENCY", companion="total_acc"),
    months("mths_since_last_record", "months since a public record", "mthsSinceLastRecord",
           "MONTHS_SINCE_LAST_RECORD", companion="total_acc"),

    # Collected from 2012.
    dollars("tot_cur_bal", "total balance", "totCurBal", "TO_CUR_BAL"),
    dollars("avg_cur_bal", "average balance", "avgCurBal"),
    dollars("tot_hi_cred_lim", "total credit limit", "totHiCredLim", "TO_HI_CRED_LIM"),
    dollars("tot_coll_amt", "amount ever in collection", "totCollAmt"),
    dollars("total_rev_hi_lim", "revolving limit", "totalRevHiLim"),
    dollars("total_bal_ex_mort", "balance apart from mortgages", "totalBalExMort",
            "TOTAL_BALANCE_EXCLUDING_MORTGAGE"),
    dollars("total_bc_limit", "bank card limit", "totalBcLimit", "TOTAL_BANK_CARD_LIMIT"),
    dollars("total_il_high_credit_limit", "instalment credit limit", "totalIlHighCreditLimit"),
    dollars("bc_open_to_buy", "unused bank card credit", "bcOpenToBuy", "BANK_CARDS_AMOUNT_OPEN_TO_BUY"),
    percent("bc_util", "bank card utilisation", "bcUtil", "BANK_CARDS_UTILIZATION_RATIO"),
    percent("percent_bc_gt_75", "share of bank cards over 75% used", "percentBcGt75",
            "PERCENT_OF_BANK_CARDS_OVER_75_PERCENT_UTIL", high=100),
    percent("pct_tl_nvr_dlq", "share of accounts never delinquent", "pctTlNvrDlq", high=100),
    count("acc_open_past_24mths", "accounts opened in 24 months", "accOpenPast24Mths",
          "ACCOUNTS_OPEN_IN_PAST_24_MTHS"),
    count("num_tl_op_past_12m", "accounts opened in 12 months", "numTlOpPast12m"),
    count("mort_acc", "mortgage accounts", "mortAcc", "MORTGAGE_ACCOUNTS"),
    count("num_sats", "satisfactory accounts", "numSats", "NUM_STATS"),
    count("num_bc_sats", "satisfactory bank cards", "numBcSats", "NUM_BC_STATS"),
    count("num_bc_tl", "bank cards", "numBcTl"),
    count("num_actv_bc_tl", "active bank cards", "numActvBcTl"),
    count("num_rev_accts", "revolving accounts", "numRevAccts"),
    count("num_op_rev_tl", "open revolving accounts", "numOpRevTl"),
    count("num_actv_rev_tl", "active revolving accounts", "numActvRevTl"),
    count("num_rev_tl_bal_gt_0", "revolving accounts with a balance", "numRevTlBalGt0"),
    count("num_il_tl", "instalment accounts", "numIlTl"),
    count("num_accts_ever_120_pd", "accounts ever 120 days late", "numAcctsEver120Ppd"),
    count("num_tl_90g_dpd_24m", "accounts 90 days late in 24 months", "numTl90gDpd24m"),
    count("num_tl_30dpd", "accounts now 30 days late", "numTl30dpd"),
    count("num_tl_120dpd_2m", "accounts now 120 days late", "numTl120dpd2m"),
    months("mo_sin_old_il_acct", "age of the oldest instalment account", "moSinOldIlAcct"),
    months("mo_sin_old_rev_tl_op", "age of the oldest revolving account", "moSinOldRevTlOp"),
    months("mo_sin_rcnt_rev_tl_op", "age of the newest revolving account", "moSinRcntRevTlOp"),
    months("mo_sin_rcnt_tl", "age of the newest account", "moSinRcntTl"),
    months("mths_since_recent_inq", "months since an inquiry", "mthsSinceRecentInq",
           "MONTHS_SINCE_LAST_INQUIRY", companion="mort_acc"),
    # Empty here means no such account, which is not like having opened one long ago.
    months("mths_since_recent_bc", "months since a bank card was opened", "mthsSinceRecentBc",
           "MONTHS_SINCE_RECENT_BANK_CARD"),
    months("mths_since_recent_bc_dlq", "months since a bank card delinquency", "mthsSinceRecentBcDlq",
           companion="tot_cur_bal"),
    months("mths_since_recent_revol_delinq", "months since a revolving delinquency",
           "mthsSinceRecentRevolDelinq", "MONTHS_SINCE_RECENT_REVOLVING_DELINQUENCY", companion="mort_acc"),
    months("mths_since_last_major_derog", "months since being 90 days late", "mthsSinceLastMajorDerog",
           companion="tot_cur_bal"),

    # Collected from December 2015.
    count("open_acc_6m", "accounts opened in 6 months", "openAcc6m"),
    count("open_act_il", "active instalment accounts", "openActIl", "open_il_6m"),
    count("open_il_12m", "instalment accounts opened in 12 months", "openIl12m"),
    count("open_il_24m", "instalment accounts opened in 24 months", "openIl24m"),
    count("open_rv_12m", "revolving accounts opened in 12 months", "openRv12m"),
    count("open_rv_24m", "revolving accounts opened in 24 months", "openRv24m"),
    count("inq_fi", "personal finance inquiries", "inqFi"),
    count("inq_last_12m", "inquiries in 12 months", "inqLast12m"),
    count("total_cu_tl", "credit union accounts", "totalCuTl"),
    dollars("total_bal_il", "instalment balance", "totalBalIl"),
    dollars("max_bal_bc", "largest bank card balance", "maxBalBc"),
    percent("il_util", "instalment utilisation", "iLUtil"),
    percent("all_util", "overall utilisation", "allUtil"),
    months("mths_since_rcnt_il", "months since an instalment account was opened", "mthsSinceRcntIl"),
)

HISTORY_FIELDS = (
    Field(name="loan_status", label="status", kind="category", choices=STANDINGS,
          synonyms=STATUSES | _OUTSIDE_POLICY, kept=False, required=True),
    total("total_pymnt", "total paid, with recoveries"),
    total("total_rec_prncp", "principal paid"),
    total("total_rec_int", "interest paid"),
    total("recoveries", "recoveries"),
    total("collection_recovery_fee", "collection fees"),
    month("last_pymnt_d", "date of the last payment"),
    month("last_credit_pull_d", "date of the last credit report"),
)

NOTE_FIELDS = (
    total("noteAmount", "price of the note"),
    total("principalPending", "principal outstanding"),
    total("paymentsReceived", "payments received"),
    Field(name="loanStatus", label="status", kind="category", choices=STANDINGS, synonyms=STATUSES,
          kept=False),
    Field(name="loanLength", label="term", unit="months", low=1, high=120, format="term", kept=False),
    # The detailed response puts the sub-grade under `grade`.
    Field(name="either_grade", api="grade", label="grade", kind="rank", choices=SUB_GRADES + GRADES,
          kept=False),
)
# fmt: on


def _derive(loans: Columns, response_month: Floats | float) -> None:
    loans.fill_missing("grade", np.floor(loans["sub_grade"] / 5))
    loans.fill_missing("fico_range_low", loans["fico_range_high"] - 4)
    # A joint application is underwritten on both incomes.
    loans.update("annual_inc", loans["annual_inc_joint"], where=loans["annual_inc_joint"] > 0)
    loans.update("dti", loans["dti_joint"], where=loans["dti_joint"] >= 0)

    years, in_months = loans["emp_length"], loans["empLength"]
    loans.update("emp_length", np.floor(in_months / 12), where=(in_months >= 0) | np.isnan(years))
    loans.update("employment_stated", years >= 0, where=~np.isnan(years))
    loans["emp_length"] = np.where(years < 0, np.nan, np.minimum(years, 10))

    # In an issued loan's row, funded_amnt is the final size, and says nothing of what was on offer.
    unfunded = np.maximum(loans["loan_amnt"] - loans["funded_amnt"], 0)
    loans.update("available", unfunded, where=np.isnan(loans["issue_d"]))
    loans.fill_missing("list_d", loans["issue_d"])
    loans.fill_missing("list_d", response_month)
    credit_age = loans["list_d"] - loans["earliest_cr_line"]
    loans.update("credit_age", credit_age, where=credit_age >= 0)

    early = loans["list_d"] < _ZEROS_END  # the first loans wrote 0 for never
    for name in ("mths_since_last_delinq", "mths_since_last_record"):
        loans.update(name, NEVER, where=early & (loans[name] == 0))


def _payments(loans: Columns) -> Payments:
    funded = np.where(loans["funded_amnt"] > 0, loans["funded_amnt"], loans["loan_amnt"])
    paid = np.maximum(loans["total_pymnt"] - np.nan_to_num(loans["recoveries"]), 0)
    paid = np.where(np.isnan(paid), loans["total_rec_prncp"] + loans["total_rec_int"], paid)
    interest = np.where(np.isnan(loans["total_rec_int"]), paid - funded, loans["total_rec_int"])
    return Payments(
        issued=loans["issue_d"],
        standing=loans["loan_status"],
        paid=paid / funded,
        interest=interest / funded,
        recovered=np.maximum(loans["recoveries"] - np.nan_to_num(loans["collection_recovery_fee"]), 0)
        / funded,
        last_paid=loans["last_pymnt_d"],
        seen=loans["last_credit_pull_d"],
    )


def _notes(notes: Columns) -> Notes:
    either = notes["either_grade"]
    notes["sub_grade"] = np.where(either < len(SUB_GRADES), either, notes["sub_grade"])
    notes["grade"] = np.where(
        either >= len(SUB_GRADES), either - len(SUB_GRADES), np.floor(notes["sub_grade"] / 5)
    )
    notes["term"] = np.fmax(notes["term"], notes["loanLength"])
    return Notes(
        notes["loanStatus"], notes["noteAmount"], notes["principalPending"], notes["paymentsReceived"]
    )


PLATFORM = Platform(
    name="lendingclub",
    title="LendingClub",
    fee=Fee(of_payments=0.01, capped_months=12),
    id_names=("id", "LOAN_ID"),
    fields=FIELDS,
    derive=_derive,
    api_keys=tuple(_API_KEYS.split()),
    envelope="loans",
    envelope_keys=frozenset({"asOfDate"}),
    envelope_date="asOfDate",
    roles={
        "amount": "loan_amnt",
        "term": "term",
        "rate": "int_rate",
        "grade": "grade",
        "sub_grade": "sub_grade",
        "income": "annual_inc",
        "purpose": "purpose",
        "state": "addr_state",
        "zip": "zip_code",
        "home": "home_ownership",
        "listed": "list_d",
        "available": "available",
    },
    ratios=(("loan_amnt", "annual_inc"), ("revol_bal", "annual_inc"), ("open_acc", "total_acc")),
    history_fields=HISTORY_FIELDS,
    payments=_payments,
    fingerprint=("annual_inc", "dti", "revol_bal", "addr_state", "zip_code"),
    notes_envelope="myNotes",
    note_id_names=("loanId",),
    note_fields=NOTE_FIELDS,
    notes=_notes,
    order=OrderFormat("orders", "loanId", "requestedAmount"),
)
