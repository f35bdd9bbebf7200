// Every listing's score, with its warnings and reasons.

import { score } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { downloadCsv } from "../lib/download.js";
import { percent, plural, points } from "../lib/format.js";
import { badge, card } from "../lib/parts.js";
import { Table } from "../lib/table.js";
import { Task } from "../lib/task.js";
import { CSV_FACTS, FACTS, ID } from "./columns.js";
import { awaitsExtrapolation } from "./summary.js";

// Reasons make a reply about ten times larger, so a large release gets them only when a row is opened.
const MOST_EXPLAINED_UNASKED = 1000;
const SHOWN = {
  "All listings": () => true,
  Passing: (row) => row.recommend,
  "With warnings": (row) => row.warnings?.length,
  "Not scored": (row) => row.error,
};

let rows = [];
let explained = {}; // reasons do not depend on the bar, so they are kept while it moves

const errorText = ({ field, message }) => (field && !message.includes(field) ? `${field}: ${message}` : message);

function verdict(_, { error, recommend, warnings }) {
  if (error) return badge("bad", "Not scored");
  const passes = recommend ? badge("main", "Passes") : badge("faint", "Fails");
  return [passes, warnings?.length > 0 && [" ", badge("accent", plural(warnings.length, "warning"))]];
}

/** For the verdict: the strongest fact of all may point the other way. */
function mainReason(_, row) {
  if (row.error) return errorText(row.error);
  if (row.waiting) return "The model never saw this term or rate.";
  if (row.safe && !row.recommend) return "It is not expected to make money.";
  if (!explained.results) return h("span", { class: "hint" }, explained.asked ? "…" : "Open the row to see");
  const reason = explained.results[row.place].reasons.find(({ effect }) => (row.recommend ? effect < 0 : effect > 0));
  return reason?.text ?? `Its default probability is ${row.recommend ? "under" : "over"} the bar.`;
}

function detail(row) {
  if (row.error) return h("div", {}, errorText(row.error));
  explain();
  const { reasons, volatility } = explained.results?.[row.place] ?? {};
  return h(
    "div",
    {},
    row.warnings?.map((text) => h("p", {}, badge("accent", "Warning"), " ", text)),
    h("p", { class: "hint" }, reasons ? "What moves its default probability, against an average loan:" : "Finding the reasons…"),
    reasons && h("ul", {}, reasons.map(({ text, effect }) => h("li", {}, `${text} `, h("b", {}, points(effect))))),
    reasons && h("p", { class: "hint" }, `Volatility of this loan alone: ${percent(volatility)} a year.`),
  );
}

const table = new Table(
  "Listings",
  [
    ID,
    { title: "Verdict", value: (row) => row.recommend, highestFirst: true, show: verdict, kind: "verdict" },
    ...FACTS,
    { title: "Main reason", show: mainReason, kind: "prose" },
  ],
  { sortBy: "Verdict", detail, empty: "No listing is of this kind." },
);
const explaining = new Task(h("div"));
const filter = h("select", { change: showRows, "aria-label": "Show" }, Object.keys(SHOWN).map((name) => h("option", {}, name)));

function showRows() {
  // Sorting is stable, so ties stay best first.
  const merit = (row) => row.expected_return ?? -1;
  return table.show(rows.filter(SHOWN[filter.value]).sort((a, b) => merit(b) - merit(a)));
}

function explain() {
  if (explained.asked) return;
  explained.asked = true;
  const { source, model, version } = explained;
  explaining.run(
    "Finding the reasons…",
    async (signal) => score(await source.read(), { model, version, explain: true }, signal),
    ({ results }) => {
      explained.results = results;
      table.draw();
    },
  );
}

function saveCsv() {
  const flat = (row) => ({ ...row, warnings: row.warnings?.join(" "), error: row.error && errorText(row.error) });
  downloadCsv("scores.csv", ["id", "recommend", ...CSV_FACTS, "warnings", "error"], rows.map(flat));
}

export function scoreTable(source, { model: { name, version }, policy, results }) {
  if (explained.source !== source) filter.selectedIndex = 0;
  if (explained.source !== source || explained.model !== name || explained.version !== version) {
    explaining.cancel();
    explained = { source, model: name, version };
  }
  rows = results.map((row, place) => ({
    ...row,
    place,
    safe: row.default_probability < policy.threshold,
    waiting: awaitsExtrapolation(row, policy),
  }));
  if (rows.length <= MOST_EXPLAINED_UNASKED) explain();
  return card(
    {
      title: "Every listing",
      hint: "Expected return is yearly, after fees, prepayment and defaults. Default probability is over the loan's life.",
      actions: [h("span", {}, filter), h("button", { click: saveCsv }, "Download CSV")],
    },
    explaining.status,
    showRows(),
  );
}
