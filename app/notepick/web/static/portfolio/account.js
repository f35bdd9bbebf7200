// An order within the whole account: before and after, and against each limit.

import { platformOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, count, percent, plural } from "../lib/format.js";
import { card } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";
import { outcomeRows, sideBySide } from "./compare.js";

function wholeAccount(account, money) {
  const ignored = { closed: account.closed_notes, sold: account.sold_notes, repeated: account.repeated_notes };
  const notCounted = Object.entries(ignored)
    .filter(([, notes]) => notes)
    .map(([kind, notes]) => `${count(notes)} ${kind}`);
  const hint =
    `Counted: ${plural(account.notes, "open note")} (${money.exact(account.outstanding)}) and ` +
    `${plural(account.pending_bids, "pending bid")} (${money.exact(account.pending)}).` +
    (notCounted.length ? ` Not counted: ${notCounted.join(", ")}.` : "");
  const rows = [["In loans", (one) => money.about(one?.amount)], ...outcomeRows((one) => one?.simulation, money)];
  // Where nothing held has a forecast, "after" would be the order alone.
  const table =
    account.before &&
    sideBySide("Your whole account", ["Today", "After this order"], [account.before, account.after], rows, 1);
  return card({ title: "Your whole account", hint }, table);
}

function againstLimits({ limits, model }) {
  const { roles } = platformOf(model.platform);
  const name = ({ field, value }) => {
    const role = ["grade", "state", "purpose", "term"].find((one) => [one, roles[one]].includes(field)) ?? field;
    return role === "term" ? `${value}-month loans` : capital(`${role} ${value}`.replaceAll("_", " "));
  };
  const columns = [
    { title: "Share in", value: name },
    numberColumn("Today", (row) => row.before, percent),
    numberColumn("After this order", (row) => row.after, percent),
    numberColumn("Limit", (row) => row.limit, percent),
  ];
  const fullest = limits.toSorted((a, b) => b.after - b.limit - (a.after - a.limit));
  const hint = "Shares of your budget, notes and pending orders together. Those nearest their limits come first.";
  return card(
    { title: "Against your limits", hint },
    new Table("Against your limits", columns, { pageRows: 6 }).show(fullest),
  );
}

export const inAccount = (portfolio, money) =>
  h(
    "div",
    { class: "pair" },
    portfolio.account && wholeAccount(portfolio.account, money),
    portfolio.limits?.length > 0 && againstLimits(portfolio),
  );
