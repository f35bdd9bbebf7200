// Every listing's score, with its warnings and reasons.

import { platformOf, score } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { downloadCsv } from "../lib/download.js";
import { percent, plural, points } from "../lib/format.js";
import { badge, card, prose } from "../lib/parts.js";
import { Table } from "../lib/table.js";
import { Task } from "../lib/task.js";
import { CSV_FACTS, ID, facts } from "./columns.js";

// Reasons make a response about ten times larger, so a large release gets them only when they are wanted.
const MOST_EXPLAINED_UNASKED = 1000;
const SHOWN = {
  "All listings": () => true,
  Passing: (row) => row.passes,
  "Not for sale": (row) => row.barred,
  "With warnings": (row) => row.warnings?.length,
  "Not scored": (row) => row.error,
};

let scores = null;
let explained = {}; // reasons do not depend on the bar, so they are kept while it moves

function verdict(_, { verdict, tone, warnings = [], barred }) {
  const others = warnings.length - (barred ? 1 : 0);
  return [badge(tone, verdict), others > 0 && [" ", h("span", { class: "flag" }, plural(others, "warning"))]];
}

/** The strongest that supports the verdict, since the strongest of all may point the other way. */
function mainReason(row) {
  if (row.cause || !explained.results) return row.cause;
  const reason = explained.results[row.index].reasons.find(({ effect }) => (row.passes ? effect < 0 : effect > 0));
  return reason?.text ?? `Its default probability is ${row.passes ? "under" : "over"} the bar.`;
}

function platformReturn({ platform_return: figure, uses_platform_return: used }) {
  const { title } = platformOf(scores.model.platform);
  const use = used ? " The expected return starts from that figure, which is newer than the model." : "";
  return (
    figure != null &&
    h("p", { class: "hint" }, `${title}'s own record for such loans is ${percent(figure)} a year.${use}`)
  );
}

function detail(row) {
  if (row.error) return h("div", {}, prose(row.cause));
  if (!explained.asked) explain();
  const { reasons, volatility } = explained.results?.[row.index] ?? {};
  const heading = reasons?.length
    ? "What moves its default probability:"
    : "Nothing but its rate and grade moves its default probability much.";
  return h(
    "div",
    {},
    row.warnings?.map((text) => h("p", {}, badge("accent", "Warning"), " ", prose(text))),
    h("p", { class: "hint" }, reasons ? heading : "Finding the reasons…"),
    reasons &&
      h(
        "ul",
        {},
        reasons.map(({ text, effect }) => h("li", {}, `${text} `, h("b", {}, points(effect)))),
      ),
    reasons && h("p", { class: "hint" }, `Volatility of this loan alone: ${percent(volatility)} a year.`),
    platformReturn(row),
  );
}

const unexplained = () => h("span", { class: "hint" }, explained.asked ? "…" : "Open the row to see");
const table = new Table(
  "Listings",
  [
    ID,
    { title: "Verdict", value: (row) => row.rank, highestFirst: true, show: verdict, kind: "verdict" },
    ...facts(() => scores.model.platform),
    {
      title: "Main reason",
      show: (_, row) => (mainReason(row) ? prose(mainReason(row)) : unexplained()),
      kind: "prose",
    },
  ],
  { sortBy: "Verdict", detail, empty: "No listing is of this kind." },
);
const explaining = new Task(h("div"));
const filter = h(
  "select",
  { change: showRows, "aria-label": "Show" },
  Object.keys(SHOWN).map((name) => h("option", {}, name)),
);

function showRows() {
  const merit = (row) => row.expected_return ?? -1;
  return table.show(scores.rows.filter(SHOWN[filter.value]).sort((a, b) => merit(b) - merit(a)));
}

function explain(then = () => {}) {
  explained.asked = true;
  const { listings, model, version } = explained;
  explaining.run(
    "Finding the reasons…",
    (signal) => score(listings, { model, version, platform: scores.model.platform, explain: true }, signal),
    ({ results }) => {
      explained.results = results;
      table.draw();
      then();
    },
  );
}

/** The table as it is filtered and sorted, with what it takes to repeat it. */
function saveCsv() {
  if (!explained.results) return explain(saveCsv);
  const { model, policy } = scores;
  const shared = { model: model.name, version: model.version, beta: policy.beta, threshold: policy.threshold };
  const flat = (row) => ({ ...row, ...shared, reason: mainReason(row), warnings: row.warnings?.join(" ") });
  const columns = ["id", "verdict", "recommend", ...CSV_FACTS, "reason", "warnings", ...Object.keys(shared)];
  downloadCsv("scores.csv", columns, table.rows.map(flat));
}

export function scoreTable(listings, shown) {
  const { name: model, version } = (scores = shown).model;
  if (explained.listings !== listings) filter.selectedIndex = 0;
  if (explained.listings !== listings || explained.model !== model || explained.version !== version) {
    explaining.cancel();
    explained = { listings, model, version };
  }
  if (scores.rows.length <= MOST_EXPLAINED_UNASKED && !explained.asked) explain();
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
