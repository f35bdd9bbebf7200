// The stored versions: choosing one to look at, and promoting one.

import { call, loadPlatforms, platformOf, versionPath } from "../lib/api.js";
import { $, ask, h, put, reveal } from "../lib/dom.js";
import { capital, count, month } from "../lib/format.js";
import { askForKey } from "../lib/key.js";
import { badge, card, notice } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { Task } from "../lib/task.js";
import { announce, state } from "../state.js";
import { drift } from "./drift.js";
import { validation } from "./validation.js";

const PAGE_ROWS = 8;
const HINT =
  "Each platform has one active version. Each version was checked on its own loans, so their figures do not compare: " +
  "`notepick evaluate HISTORY --version A --against B` compares two on the same loans.";

const listing = new Task($("#versions-status"), $("#versions"));
const showing = new Task($("#version-status"), $("#version"));
const promoting = new Task(h("div"));
const title = (row) => platformOf(row.platform).title;
let chosen = null; // by the user; until then, the version that answers for the listings
let shown = null;

function status(_, row) {
  if (row.active) return badge("main", "Active");
  return [
    h("button", { click: () => promote(row.version) }, "Promote"),
    row.previous && [" ", badge("other", "Previous")],
  ];
}

const COLUMNS = [
  {
    title: "Version",
    value: (row) => row.version,
    show: (version) => {
      const click = () => showVersion((chosen = version), true);
      return h("button", { class: "quiet", "aria-current": version === shown ? "true" : null, click }, version);
    },
  },
  { title: "Status", show: status, kind: "verdict" },
  { title: "Platform", value: title },
  { title: "Origin", value: (row) => capital(row.origin) },
  numberColumn("Loans", (row) => row.loans, count),
  numberColumn(
    "Issued through",
    (row) => row.issued_through,
    (text) => month(text),
  ),
];

/** Each platform's active version and the one that it replaced, then the others from the newest. */
function arrange(versions) {
  const pinned = versions
    .filter((one) => one.active)
    .sort((a, b) => a.platform.localeCompare(b.platform))
    .flatMap((active) => {
      const earlier = versions.filter((one) => one.platform === active.platform && !one.active && one.promoted_at);
      const [previous] = earlier.sort((a, b) => Date.parse(b.promoted_at) - Date.parse(a.promoted_at));
      return previous ? [active, Object.assign(previous, { previous: true })] : [active];
    });
  return { rows: [...new Set([...pinned, ...versions])], pageRows: Math.max(PAGE_ROWS, pinned.length) };
}

function showVersion(version, byUser = false) {
  shown = version;
  for (const button of document.querySelectorAll("#versions td:first-child button")) {
    button.ariaCurrent = button.textContent === version ? "true" : null;
  }
  showing.run(
    "Loading the validation report…",
    (signal) => call(versionPath(version), { signal }),
    (detail) => {
      put($("#version"), drift(version), validation(detail));
      if (byUser) reveal($("#version"));
    },
  );
}

/** It asks the server afresh, since the warnings depend on which version is active now. */
async function confirmAndPromote(version) {
  const { versions } = await call("v1/models");
  const row = versions.find((one) => one.version === version);
  const active = versions.find((one) => one.active && one.platform === row.platform);
  $("#promote-title").textContent = `Promote ${version}?`;
  const effect = `It will answer every ${title(row)} request on this server, bots' included`;
  put(
    $("#promote-text"),
    h("p", {}, active ? `${effect}, in place of ${active.version}. To undo it, promote that one again.` : `${effect}.`),
    notice("warning", row.warnings),
  );
  if (!(await ask($("#promote")))) return false;
  for (;;) {
    try {
      return await call(`${versionPath(version)}/promote`, { method: "POST" });
    } catch (error) {
      if (error.status !== 403) throw error;
      if (!(await askForKey(`Promoting ${version} needs an admin key.`)))
        throw new Error(`${version} was not promoted, since that needs an admin key.`);
    }
  }
}

/** The confirmation is part of the task, so "Try again" asks for it again. */
function promote(version) {
  promoting.run(
    "Promoting…",
    () => confirmAndPromote(version),
    (promoted) => {
      if (!promoted) return;
      chosen = version;
      announce("promoted");
      loadVersions();
    },
  );
}

export function loadVersions() {
  const fetchVersions = async (signal) => (await Promise.all([call("v1/models", { signal }), loadPlatforms()]))[0];
  showing.cancel();
  put($("#version"));
  listing.run("Loading the versions…", fetchVersions, ({ versions }) => {
    const { rows, pageRows } = arrange(versions);
    const table = new Table("Versions", COLUMNS, { pageRows, empty: "No version is stored." });
    put($("#versions"), card({ title: "Versions", hint: HINT }, promoting.status, table.show(rows)));
    const platform = state.scores?.model.platform ?? "prosper";
    const answering = rows.find((one) => one.active && one.platform === platform) ?? rows[0];
    if (answering) showVersion(chosen ?? answering.version);
  });
}
