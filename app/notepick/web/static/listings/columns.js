// The columns that scores and allocations share.

import { server } from "../lib/api.js";
import { finePercent, percent } from "../lib/format.js";
import { numberColumn } from "../lib/table.js";
import { state } from "../state.js";

/** By the platform's own order, in which AA comes before A. A sub-grade ends in a digit. */
function gradeRank(label) {
  const [, grade, digit] = label.match(/^(.*?)(\d?)$/);
  return server.platforms[state.scores?.model.platform]?.grades.indexOf(grade) * 10 + Number(digit);
}

export const ID = { title: "Listing", value: (row) => row.id };
export const FACTS = [
  numberColumn("Expected return", (row) => row.expected_return, percent),
  numberColumn("Default probability", (row) => row.default_probability, percent),
  numberColumn("Interest rate", (row) => row.annual_rate, finePercent),
  numberColumn("Months", (row) => row.term_months),
  { title: "Grade", value: (row) => row.grade, rank: gradeRank },
];
export const CSV_FACTS = ["expected_return", "default_probability", "annual_rate", "term_months", "grade"];
