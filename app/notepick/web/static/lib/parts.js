// The pieces that every view is made of.

import { platforms } from "./api.js";
import { chart } from "./chart.js";
import { h, put } from "./dom.js";
import { count } from "./format.js";

/** The server's messages put commands in backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", {}, part) : part));

export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** Each line is a sentence or a list of nodes. Lines that are false are left out, and so is an empty notice. */
export function notice(kind, lines) {
  const shown = lines.filter(Boolean).map((line) => h("p", {}, typeof line === "string" ? prose(line) : line));
  return shown.length > 0 && h("div", { class: `notice ${kind}` }, shown);
}

// These say how a figure was made, and ask nothing of the user.
const REMARKS = ["platform_return_used"];

/** A response's warnings with any `more` of the page's own, and then its mere remarks. */
export function responseNotices({ warnings, warning_codes: codes = [] }, more = []) {
  const remarks = warnings.filter((_, index) => REMARKS.includes(codes[index]));
  return [notice("warning", [...warnings.filter((text) => !remarks.includes(text)), ...more]), notice("", remarks)];
}

/** A card that is closed until it is wanted. */
export const folded = (title, ...body) => h("details", { class: "card" }, h("summary", {}, title), body);

export function card({ title, hint, actions }, ...body) {
  const heading = h("div", {}, h("h2", {}, title), hint && h("p", { class: "hint" }, prose(hint)));
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("div", { class: "heading" }, heading, actions && h("div", { class: "actions" }, actions)),
    body,
  );
}

/** Headline numbers, each as [name, value, note]. */
export function figures(...rows) {
  const figure = ([name, value, note]) =>
    h(
      "div",
      { class: "card" },
      h("dt", {}, name),
      h("dd", { class: "value" }, value),
      h("dd", { class: "hint" }, note),
    );
  return h("dl", { class: "figures" }, rows.map(figure));
}

export const options = (names) => Object.entries(names).map(([value, name]) => h("option", { value }, name));

/** Fills a select with the server's platforms, keeping its choice. */
export function offerPlatforms(select) {
  const chosen = select.value;
  put(
    select,
    options({ "": "Automatic" }),
    [...platforms.values()].map(({ name, title }) => h("option", { value: name }, title)),
  );
  select.value = chosen;
}

/** Cash expected in months 1, 2, ..., with its band. `name(month)` is what the tooltip calls a month. */
export function cashChart({ expected, low, high }, money, title, name) {
  const byMonth = (amounts) => amounts.map((amount, index) => [index + 1, amount]);
  const tip = (index) =>
    `${name(index + 1)}: ${money.about(expected[index])}\n${money.about(low[index])} to ${money.about(high[index])}`;
  return chart({
    x: { title, format: count, include: [0] },
    y: { title: "Received in the month", format: money.tick, include: [0] },
    series: [
      { mark: "line", tone: "main", name: "Expected", points: byMonth(expected), tip },
      {
        mark: "area",
        tone: "main",
        name: "Nine outcomes in ten",
        points: [...byMonth(high), ...byMonth(low).reverse()],
      },
    ],
  });
}
