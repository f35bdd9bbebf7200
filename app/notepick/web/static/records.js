// The portfolios and account valuations that the server has stored, to open again.

import { call, platformOf, send } from "./lib/api.js";
import { h, put } from "./lib/dom.js";
import { moment } from "./lib/format.js";
import { parseVerbatim } from "./lib/json.js";
import { Table } from "./lib/table.js";
import { Task } from "./lib/task.js";
import { on } from "./state.js";

const MOST_RECORDS = 100;

/** Lists records of one kind whenever `details` is open. `open(text)` gets a record's JSON. Returns a refresh. */
export function startRecords(details, kind, columns, open) {
  const [status, body] = [h("div"), h("div")];
  const [listing, opening] = [new Task(status, body), new Task(status)];
  const reopen = ({ id }) =>
    opening.run(
      "Opening…",
      async (signal) => (await send(`v1/${kind}s/${encodeURIComponent(id)}`, { signal })).text(),
      open,
    );
  const table = new Table(
    details.firstElementChild.textContent,
    [
      {
        title: "Made",
        show: (_, row) => h("button", { class: "quiet", click: () => reopen(row) }, moment(row.created_at)),
      },
      ...columns,
      { title: "Platform", show: (_, row) => platformOf(row.platform).title },
    ],
    { pageRows: 8, empty: "None is stored that you may see." },
  );

  function refresh() {
    if (!details.open) return;
    const fetchRecords = (signal) => call(`v1/records?kind=${kind}&limit=${MOST_RECORDS}`, { signal });
    listing.run("Loading…", fetchRecords, ({ records }) =>
      put(body, table.show(records.map((row) => ({ ...row.summary, ...row })))),
    );
  }

  details.append(status, body);
  details.addEventListener("toggle", refresh);
  on("key", refresh);
  return refresh;
}

/** The `listings` or `holdings` that a record was made from, or null. */
export function storedFile(recordText, part) {
  const { request } = parseVerbatim(recordText);
  const name = `${part === "listings" ? "Listings" : "Notes"} stored on ${moment(request.created_at)}`;
  if (part in request) return new File([JSON.stringify(request[part])], name);
  const base64 = request[`${part}_file`]?.replaceAll("-", "+").replaceAll("_", "/");
  return base64 ? new File([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))], name) : null;
}
