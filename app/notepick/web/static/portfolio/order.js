// What to buy, its downloads, and why the rest was left.

import { server } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { download, downloadCsv } from "../lib/download.js";
import { MODELS, dollars, percent, plural } from "../lib/format.js";
import { card } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { CSV_FACTS, FACTS, ID } from "../listings/columns.js";

/** An id past 2^53 would be rounded to another loan's, so its digits are copied from the reply's text. */
function orderBody(replyText, place) {
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;
  return JSON.stringify(JSON.parse(replyText, exact).orders[place], null, 2);
}

export function order({ id, model, policy, orders, allocations }, replyText) {
  const saveOrder = (_, place) => {
    const part = orders.length > 1 ? ` ${place + 1} of ${orders.length}` : "";
    const name = `order ${id}${part}.json`.replaceAll(" ", "-");
    const click = () => download(name, "application/json", orderBody(replyText, place));
    return h("button", { class: "primary", click }, `Download order${part}`);
  };
  const saveCsv = () => downloadCsv(`portfolio-${id}.csv`, ["id", "amount", ...CSV_FACTS], allocations);
  const columns = [ID, numberColumn("Amount", (row) => row.amount, dollars), ...FACTS];
  const bestFirst = allocations.toSorted((a, b) => b.expected_return - a.expected_return);
  const candidates = policy ? `listings with a default probability under ${percent(policy.threshold)}` : "every listing";
  return card(
    {
      title: "What to buy",
      hint: `Chosen from ${candidates} by ${MODELS[model.name]}, version ${model.version}. The order is a request body for ${server.platforms[model.platform].title}'s API, which you send yourself.`,
      actions: [orders.map(saveOrder), h("button", { click: saveCsv }, "Download CSV")],
    },
    new Table("Allocations", columns, { sortBy: "Amount", pageRows: 10 }).show(bestFirst),
  );
}

export function skipped({ skipped, invested }) {
  const table = new Table("Not bought", [ID, { title: "Reason", value: (row) => row.reason, kind: "prose" }]);
  const summary = h("summary", {}, `Not bought: ${plural(skipped.length, "listing")}, and why`);
  return skipped.length > 0 && h("details", { class: "card", open: invested ? null : "" }, summary, table.show(skipped));
}
