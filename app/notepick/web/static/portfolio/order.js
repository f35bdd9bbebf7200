// What to buy, its downloads, and why the rest was left.

import { isExample } from "../files.js";
import { platformOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { download, downloadCsv } from "../lib/download.js";
import { MODELS, count, moment, percent, plural } from "../lib/format.js";
import { parseVerbatim } from "../lib/json.js";
import { card, folded, prose } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { CSV_FACTS, ID, facts } from "../listings/columns.js";
import { state } from "../state.js";
import { addOrder } from "./owned.js";

function candidates({ policy, allocations, skipped, left_out: leftOut }) {
  const all = allocations.length + skipped.length;
  const offered = all - (leftOut ?? []).reduce((sum, { listings }) => sum + listings, 0);
  const among =
    offered === all
      ? plural(all, "listing")
      : `the ${count(offered)} of ${plural(all, "listing")} that could be bought`;
  return policy ? `${among}, taking only a default probability under ${percent(policy.threshold)}` : among;
}

export function order(portfolio, money) {
  const { id, model, allocations, text } = portfolio;
  const { title, order_format: formatted = true } = platformOf(model.platform);
  const { orders } = parseVerbatim(text);
  const bodies = formatted ? orders : [orders];
  const saveOrder = (body, index) => {
    const part = bodies.length > 1 ? ` ${index + 1} of ${bodies.length}` : "";
    const click = () =>
      download(`order ${id}${part}.json`.replaceAll(" ", "-"), "application/json", JSON.stringify(body, null, 2));
    return h("button", { class: "primary", click }, `Download order${part}`);
  };
  const name = `${money.exact(portfolio.invested)} in ${plural(allocations.length, "loan")}`;
  const markPlaced = () =>
    addOrder({ platform: model.platform, name: `${name} (${moment(Date.now())})`, text: JSON.stringify(orders) });
  const columns = [ID, numberColumn("Amount", (row) => row.amount, money.exact), ...facts(() => model.platform)];
  const table = new Table("Allocations", columns, { sortBy: "Amount", pageRows: 10 });
  const saveCsv = () => downloadCsv(`portfolio-${id}.csv`, ["id", "amount", ...CSV_FACTS], table.rows);
  const form = formatted
    ? `a request body for ${title}'s API, which you send yourself`
    : "a list of ids and amounts, which you place yourself";
  return card(
    {
      title: "What to buy",
      hint: `Chosen from ${candidates(portfolio)}. Model: ${MODELS[model.name]}, version ${model.version}. The order is ${form}.`,
      actions: [
        bodies.map(saveOrder),
        h("button", { click: saveCsv }, "Download CSV"),
        !isExample(state.listings) && h("button", { click: markPlaced }, "I placed it"),
      ],
    },
    table.show(allocations.toSorted((a, b) => b.expected_return - a.expected_return)),
  );
}

export function skipped({ skipped, invested }) {
  const table = new Table("Not bought", [
    ID,
    { title: "Reason", value: (row) => row.reason, show: prose, kind: "prose" },
  ]);
  const details = folded(`Not bought: ${plural(skipped.length, "listing")}, and why`, table.show(skipped));
  details.open = !invested;
  return skipped.length > 0 && details;
}
