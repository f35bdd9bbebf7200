// The columns that scores, allocations and notes share.

import { platformOf } from "../lib/api.js";
import { finePercent, percent } from "../lib/format.js";
import { numberColumn } from "../lib/table.js";

/** It sorts in the platform's own order, in which AA comes before A. A sub-grade is a grade and a digit. */
export function gradeColumn(platform) {
  const rank = (label) => {
    const { grades } = platformOf(platform());
    const [, grade, digit] = grades.includes(label) ? [label, label, 0] : label.match(/^(.*?)(\d?)$/);
    return grades.indexOf(grade) * 10 + Number(digit);
  };
  return { title: "Grade", value: (row) => row.grade, rank };
}

export const ID = { title: "Listing", value: (row) => row.id };

/** `platform()` names the platform of the rows that are shown. */
export const facts = (platform) => [
  numberColumn("Expected return", (row) => row.expected_return, percent),
  numberColumn("Default probability", (row) => row.default_probability, percent),
  numberColumn("Interest rate", (row) => row.annual_rate, finePercent),
  numberColumn("Months", (row) => row.term_months),
  gradeColumn(platform),
];
export const CSV_FACTS = [
  "expected_return",
  "default_probability",
  "annual_rate",
  "term_months",
  "grade",
  "platform_return",
];
