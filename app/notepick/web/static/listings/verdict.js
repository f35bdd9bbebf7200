// A listing's verdict, from its result's flag and codes.

const NOT_FOR_SALE = {
  closed_listing: "Closed to bids",
  already_bid: "Already bid on",
  whole_loan_only: "Sold only whole",
  repeated_listing: "Repeated",
  rounded_id: "Id in doubt",
  value_in_doubt: "Value in doubt",
  implausible_rate: "Rate in doubt",
};

/** Gives {verdict, tone, rank, cause}. There is a cause only where the verdict does not follow from the risk. */
export function judge(result, { threshold }) {
  const { error, recommend, warnings, warning_codes: codes = [] } = result;
  if (error) return { verdict: "Not scored", tone: "bad", rank: 0, cause: error.message };
  const barred = codes.findIndex((code) => code in NOT_FOR_SALE);
  if (barred >= 0)
    return { verdict: NOT_FOR_SALE[codes[barred]], tone: "other", rank: 1, cause: warnings[barred], barred: true };
  if (recommend) return { verdict: "Passes", tone: "main", rank: 3 };
  const fails = { verdict: "Fails", tone: "faint", rank: 2 };
  if (result.default_probability >= threshold) return fails;
  if (result.expected_return <= 0) return { ...fails, cause: "It is not expected to make money." };
  return { ...fails, cause: "The model never saw this term or rate.", waiting: true };
}
