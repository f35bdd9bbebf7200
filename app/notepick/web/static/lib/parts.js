// The pieces that every view is made of.

import { h } from "./dom.js";

/** The server's messages put commands in backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", {}, part) : part));

export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

export const notice = (kind, texts) =>
  texts.length > 0 && h("div", { class: `notice ${kind}` }, texts.map((text) => h("p", {}, prose(text))));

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
    h("div", { class: "card" }, h("dt", {}, name), h("dd", { class: "value" }, value), h("dd", { class: "hint" }, note));
  return h("dl", { class: "figures" }, rows.map(figure));
}

export const options = (names) => Object.entries(names).map(([value, name]) => h("option", { value }, name));
