// Saving files from the page.

import { h } from "./dom.js";

export function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A leading apostrophe makes a spreadsheet show text as text, and never run it as a formula. */
function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const inert = /^([\t\r\n]|\s*[=+\-@])/.test(value) ? `'${value}` : value;
  return `"${inert.replaceAll('"', '""')}"`;
}

/** The byte order mark tells Excel that this is UTF-8. */
export function downloadCsv(name, columns, rows) {
  const lines = [columns, ...rows.map((row) => columns.map((column) => cell(row[column])))];
  download(name, "text/csv", `\ufeff${lines.map((line) => `${line.join(",")}\r\n`).join("")}`);
}
