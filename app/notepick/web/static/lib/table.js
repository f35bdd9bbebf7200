// A table that sorts and turns pages, so that only a page of rows is ever in the document.

import { h, put } from "./dom.js";
import { count } from "./format.js";

const collator = new Intl.Collator("en", { numeric: true });

/**
 * A column is {title, value(row), show(value, row), kind, rank(value), highestFirst}. Sorting needs `value`.
 * With `detail(row)`, the first cell opens a further row.
 */
export class Table {
  #given = []; // ties keep this order, whatever the table was sorted by before
  #rows = [];
  #page = 0;
  #opened = new Set();

  constructor(label, columns, { sortBy, pageRows = 15, detail, empty = "Nothing to show." } = {}) {
    Object.assign(this, { columns, pageRows, detail, empty });
    this.order = { column: columns.find((column) => column.title === sortBy), sign: -1 };
    this.heads = columns.map((column) => {
      const button = column.value && h("button", { class: "quiet", click: () => this.#sortBy(column) }, column.title);
      return h("th", { scope: "col", class: column.kind }, button || h("span", {}, column.title));
    });
    this.body = h("tbody");
    this.range = h("span", { class: "hint", "aria-live": "polite" });
    this.back = h("button", { click: () => this.#turn(-1) }, "Previous");
    this.next = h("button", { click: () => this.#turn(1) }, "Next");
    this.pager = h("div", { class: "actions pager" }, this.range, this.back, this.next);
    const table = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, this.heads)), this.body);
    this.element = h("div", {}, h("div", { class: "scroll" }, table), this.pager);
  }

  show(rows) {
    const { column, sign } = this.order;
    this.#given = rows;
    this.#rows = column ? sorted(rows, column, sign) : rows;
    this.#page = 0;
    this.#opened.clear();
    this.draw();
    return this.element;
  }

  /** The rows of every page, in the order shown. */
  get rows() {
    return this.#rows;
  }

  /** Keyboard focus stays on the same row's button. */
  draw() {
    const buttons = () => [...this.body.querySelectorAll("[aria-expanded]")];
    const focused = buttons().indexOf(document.activeElement);
    const first = this.#page * this.pageRows;
    const rows = this.#rows.slice(first, first + this.pageRows);
    const nothing = h("tr", {}, h("td", { class: "nothing", colspan: this.columns.length }, this.empty));
    put(this.body, rows.length ? rows.map((row) => this.#row(row)) : nothing);
    buttons()[focused]?.focus();
    this.columns.forEach((column, place) => {
      this.heads[place].ariaSort =
        column === this.order.column ? (this.order.sign > 0 ? "ascending" : "descending") : null;
    });
    this.pager.hidden = this.#rows.length <= this.pageRows;
    this.range.textContent = `${count(first + 1)}–${count(first + rows.length)} of ${count(this.#rows.length)}`;
    this.back.disabled = first === 0;
    this.next.disabled = first + rows.length === this.#rows.length;
  }

  #row(row) {
    const open = this.#opened.has(row);
    const cells = this.columns.map(({ value, show, kind }, place) => {
      const content = show ? show(value?.(row), row) : (value(row) ?? "–");
      const toggle = { class: "quiet", "aria-expanded": open, click: () => this.#toggle(row) };
      return h("td", { class: kind }, this.detail && place === 0 ? h("button", toggle, content) : content);
    });
    const more = open && h("tr", { class: "detail" }, h("td", { colspan: cells.length }, this.detail(row)));
    return [h("tr", {}, cells), more];
  }

  #toggle(row) {
    if (!this.#opened.delete(row)) this.#opened.add(row);
    this.draw();
  }

  #sortBy(column) {
    const first = column.highestFirst ? -1 : 1;
    this.order = { column, sign: column === this.order.column ? -this.order.sign : first };
    this.show(this.#given);
  }

  #turn(pages) {
    this.#page += pages;
    this.draw();
    if (this.next.disabled) this.back.focus();
    if (this.back.disabled) this.next.focus();
  }
}

/** Rows without a value come last in either direction. */
function sorted(rows, { value, rank = (same) => same }, sign) {
  return rows.toSorted((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof rank(a) === "string" ? collator.compare(rank(a), rank(b)) : rank(a) - rank(b));
  });
}

export const numberColumn = (title, value, show) => ({ title, value, show, kind: "number", highestFirst: true });
