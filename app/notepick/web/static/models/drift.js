// Whether today's listings are riskier than a version's training loans, and what moved.

import { call, versionPath } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { h, put } from "../lib/dom.js";
import { capital, count, moment, month, percent, percentTick, plural, ratio } from "../lib/format.js";
import { badge, card, prose } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { Task } from "../lib/task.js";

const DIRECTIONS = { riskier: ["bad", "Riskier"], safer: ["main", "Safer"], unchanged: ["main", "About the same"] };
const SHIFTS = {
  stable: ["main", "Stable"],
  moderate: ["other", "Moved"],
  major: ["accent", "Moved a lot"],
  too_few: ["faint", "Too few to tell"],
};
const COLUMNS = [
  { title: "Field", value: (row) => capital(row.label), kind: "verdict" },
  { title: "Shift", show: (_, row) => badge(...SHIFTS[row.verdict]) },
  numberColumn("Stability index (PSI)", (row) => row.psi, ratio),
  numberColumn("Listings that give it", (row) => row.known, count),
];

function byMonth({ by_month, typical_default_probability: typical }) {
  const months = by_month.filter((one) => one.default_probability !== null);
  if (months.length < 2 || !typical) return null;
  const points = months.map((one, index) => [index, one.default_probability]);
  const tip = (index) =>
    `${month(months[index].month)}: ${percent(points[index][1])}\n${plural(months[index].listings, "listing")}`;
  const plot = chart({
    x: { title: "Month first seen", labels: months.map((one) => month(one.month)) },
    y: { title: "Typical default probability", format: percentTick, include: [0] },
    series: [
      { mark: "line", tone: "main", name: "Listings", points },
      { mark: "dots", tone: "main", points, tip },
      {
        mark: "dashed",
        tone: "faint",
        name: "Training loans",
        points: [-0.5, months.length - 0.5].map((x) => [x, typical.training]),
      },
    ],
  });
  return h("div", {}, plot);
}

function report(drift) {
  const { code, summary, advice, moved, listings, since, score, fields } = drift;
  const lead = h(
    "div",
    {},
    h("p", { class: "lead" }, code in DIRECTIONS && [badge(...DIRECTIONS[code]), " "], prose(summary)),
    h("p", {}, prose(advice)),
  );
  if (!(code in DIRECTIONS)) return lead;
  const movers =
    moved.length > 0 &&
    h(
      "div",
      {},
      h("h3", {}, "What moved most"),
      h(
        "ul",
        { class: "moved" },
        moved.map(({ text }) => h("li", {}, text)),
      ),
    );
  const table = new Table("Drift", COLUMNS, { pageRows: 8 }).show([score, ...fields]);
  const sample = h("span", { class: "hint" }, `${plural(listings, "distinct listing")} since ${moment(since)}`);
  return [
    lead,
    h("div", { class: "pair" }, movers, byMonth(drift)),
    h("details", {}, h("summary", {}, "Every field ", sample), table),
  ];
}

export function drift(version) {
  const body = h("div", { class: "stack" });
  const task = new Task(h("div"), body);
  task.run(
    "Measuring drift…",
    (signal) => call(`${versionPath(version)}/drift`, { signal }),
    (response) => put(body, report(response)),
  );
  return card(
    {
      title: "Are today's loans riskier?",
      hint: `Drift: the listings scored lately, against the loans that ${version} learnt from.`,
    },
    task.status,
    body,
  );
}
