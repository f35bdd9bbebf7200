// An account's tables: the notes to look at, groups of notes, and every note.

import { h, put } from "../lib/dom.js";
import { downloadCsv } from "../lib/download.js";
import { capital, count, percent, plural } from "../lib/format.js";
import { badge, card, folded, options, prose } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { gradeColumn } from "../listings/columns.js";

const TONES = { late: "accent", defaulted: "bad", current: "main", repaid: "faint", sold: "faint" }; // in sorting order
const GROUPINGS = { by_status: "Status", by_days_late: "Days late", by_grade: "Grade", by_vintage: "Year of issue" };
const BASES = {
  file: "the borrower's details in the file",
  recorded_listing: "the listing that Notepick scored",
  grade: "grade, rate and term",
};
const CSV_COLUMNS =
  "id loan_id status days_late grade age_months invested outstanding default_probability expected_cash value basis".split(
    " ",
  );

const statusBadge = (status, { days_late: days }) =>
  badge(TONES[status], days ? `${capital(days)} days late` : capital(status));

const noteColumns = ({ model }, money) => [
  { title: "Note", value: (note) => note.id },
  {
    title: "Status",
    value: (note) => note.status,
    rank: (status) => Object.keys(TONES).indexOf(status),
    show: statusBadge,
    kind: "verdict",
  },
  numberColumn("Owed", (note) => note.outstanding, money.cents),
  numberColumn("Value", (note) => note.value, money.cents),
  numberColumn("Default probability", (note) => note.default_probability, percent),
  gradeColumn(() => model.platform),
];

export function watchlist(account, money) {
  const columns = [
    ...noteColumns(account, money),
    { title: "Why", show: (_, note) => prose(note.reason), kind: "prose" },
  ];
  const table = new Table("Notes worth a look", columns, {
    pageRows: 8,
    empty: "No note is late or has fallen in value.",
  });
  const late = account.notes.filter((note) => note.status === "late").length;
  const more = late > account.watchlist.length ? ` “Every note”, below, has all ${count(late)} late ones.` : "";
  return card(
    { title: "Notes worth a look", hint: `Late notes first, then those that have fallen furthest in value.${more}` },
    table.show(account.watchlist),
  );
}

export function breakdown(account, money) {
  const body = h("div");
  const offered = Object.entries(GROUPINGS).filter(([key]) => account[key].length);
  const select = h("select", { change: draw }, options(Object.fromEntries(offered)));

  function draw() {
    const columns = [
      { title: GROUPINGS[select.value], show: (_, group) => capital(group.name) },
      numberColumn("Notes", (group) => group.notes, count),
      numberColumn("Owed", (group) => group.outstanding, money.whole),
      numberColumn("Value", (group) => group.value, money.whole),
      numberColumn("Return so far", (group) => group.realised_return, percent),
      numberColumn("Expected from here", (group) => group.expected_return, percent),
    ];
    // A status is itself an outcome, so there is no forecast to set it against.
    if (["by_grade", "by_vintage"].includes(select.value)) {
      columns.push(
        numberColumn("Defaults", (group) => group.defaults, count),
        numberColumn("Forecast by now", (group) => group.expected_defaults, count),
      );
    }
    put(body, new Table("Breakdown", columns).show(account[select.value]));
  }

  if (!offered.length) return null;
  draw();
  const rate =
    account.discount_rate == null ? "" : `, discounted at ${percent(account.discount_rate)} a year on average`;
  return card(
    {
      title: "Breakdown",
      hint: `Value is the cash still expected${rate}.`,
      actions: h("label", {}, "Group by", select),
    },
    body,
  );
}

export function everyNote(account, money) {
  const table = new Table("Notes", [
    ...noteColumns(account, money),
    numberColumn("Age in months", (note) => note.age_months),
  ]);
  const bases = Object.entries(account.basis)
    .filter(([, notes]) => notes)
    .map(([basis, notes]) => `${BASES[basis]} for ${plural(notes, "note")}`);
  const save = h(
    "button",
    { click: () => downloadCsv(`notes-${account.as_of}.csv`, CSV_COLUMNS, table.rows) },
    "Download CSV",
  );
  const heading = h(
    "div",
    { class: "heading" },
    h("p", { class: "hint" }, `Forecasts rest on ${bases.join("; ")}.`),
    save,
  );
  return folded(`Every note (${count(account.notes.length)})`, heading, table.show(account.notes));
}
