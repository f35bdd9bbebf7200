// Recent listings against a version's training loans.

import { call, versionPath } from "../lib/api.js";
import { h, put } from "../lib/dom.js";
import { count, plural, ratio } from "../lib/format.js";
import { badge, card } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { Task } from "../lib/task.js";

const VERDICTS = {
  stable: ["main", "Stable"],
  moderate: ["accent", "Moderate shift"],
  major: ["bad", "Major shift"],
  too_few: ["faint", "Too few to tell"],
};
const COLUMNS = [
  { title: "Field", value: (row) => row.label[0].toUpperCase() + row.label.slice(1) },
  { title: "Verdict", show: (_, row) => badge(...VERDICTS[row.verdict]) },
  numberColumn("Stability index (PSI)", (row) => row.psi, ratio),
  numberColumn("Listings that give it", (row) => row.known, count),
];

function report({ verdict, listings, since, score, fields }) {
  const sample = listings ? `${plural(listings, "distinct listing")} since ${since.slice(0, 10)}.` : "No listing has been recorded yet.";
  const table = verdict !== "too_few" && new Table("Drift", COLUMNS, { pageRows: 8 }).show([score, ...fields]);
  return [h("p", {}, badge(...VERDICTS[verdict]), " ", sample), table];
}

export function drift(version) {
  const body = h("div", { class: "stack" });
  const task = new Task(h("div"), body);
  task.run(
    "Measuring drift…",
    (signal) => call(`${versionPath(version)}/drift`, { signal }),
    (reply) => put(body, report(reply)),
  );
  const hint = "How far the listings scored lately are from the training loans. A shift says that borrowers have changed, not that the model is wrong.";
  return card({ title: "Drift", hint }, task.status, body);
}
