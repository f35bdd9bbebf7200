// The stored versions: choosing one to look at, and promoting one.

import { call, server, versionPath } from "../lib/api.js";
import { $, ask, h, put } from "../lib/dom.js";
import { count, ratio } from "../lib/format.js";
import { askForKey } from "../lib/key.js";
import { badge, card } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { Task } from "../lib/task.js";
import { announce, state } from "../state.js";
import { drift } from "./drift.js";
import { evidence } from "./evidence.js";

const listing = new Task($("#versions-status"), $("#versions"));
const showing = new Task($("#version-status"), $("#version"));
const promoting = new Task(h("div"));
const title = (row) => server.platforms[row.platform].title;
let chosen = null; // by the user; until then, the version that answers for the listings
let shown = null;

const COLUMNS = [
  {
    title: "Version",
    value: (row) => row.version,
    show: (version) => {
      const click = () => showVersion((chosen = version));
      return h("button", { class: "quiet", "aria-current": version === shown ? "true" : null, click }, version);
    },
  },
  {
    title: "Status",
    show: (_, row) => (row.active ? badge("main", "Active") : h("button", { click: () => promote(row) }, "Promote")),
  },
  { title: "Platform", value: title },
  { title: "Origin", value: (row) => row.origin },
  numberColumn("Loans", (row) => row.loans, count),
  numberColumn("Issued through", (row) => row.issued_through),
  numberColumn("Blend's AUC", (row) => row.auc.blend, ratio),
];

function showVersion(version) {
  shown = version;
  for (const button of document.querySelectorAll("#versions td:first-child button")) {
    button.ariaCurrent = button.textContent === version ? "true" : null;
  }
  showing.run(
    "Loading the evidence…",
    (signal) => call(versionPath(version), { signal }),
    (detail) => put($("#version"), evidence(detail), drift(version)),
  );
}

async function promote(row) {
  $("#promote-text").textContent =
    `${row.version} will answer every ${title(row)} request on this server, bots' included. ` +
    "To undo it, promote the present version again.";
  if (!(await ask($("#promote")))) return;
  const request = () =>
    call(`${versionPath(row.version)}/promote`, { method: "POST" }).catch(async (error) => {
      if (error.status === 403 && (await askForKey("Promoting needs an admin key."))) return request();
      throw error;
    });
  promoting.run("Promoting…", request, () => {
    chosen = row.version;
    announce("promoted");
    loadVersions();
  });
}

export function loadVersions() {
  const hint = "Each platform has one active version. Choose any to see its evidence. `notepick train` makes a new one.";
  listing.run(
    "Loading the versions…",
    (signal) => call("v1/models", { signal }),
    ({ versions }) => {
      const table = new Table("Versions", COLUMNS, { pageRows: 8, empty: "No version is stored." });
      put($("#versions"), card({ title: "Versions", hint }, promoting.status, table.show(versions)));
      const platform = state.scores?.model.platform ?? Object.keys(server.platforms)[0];
      const answering = versions.find((one) => one.active && one.platform === platform) ?? versions[0];
      if (answering) showVersion(chosen ?? answering.version);
    },
  );
}
