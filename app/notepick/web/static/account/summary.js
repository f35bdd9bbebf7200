// An account at a glance: its value and return, defaults against the forecast, and the cash to come.

import { chart } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { count, month, percent, plural } from "../lib/format.js";
import { badge, card, cashChart, figures, prose } from "../lib/parts.js";

const VERDICTS = {
  lower: ["main", "Lower than forecast"],
  as_forecast: ["main", "As forecast"],
  higher: ["bad", "Higher than forecast"],
  too_early: ["faint", "Too early to tell"],
  unknown: ["faint", "Cannot tell"],
};

export function headline({ totals, by_status }, money) {
  const late = by_status.find((group) => group.name === "late");
  return figures(
    ["Value today", money.about(totals.value), `Of ${money.exact(totals.outstanding)} in principal still owed`],
    [
      "Return so far",
      percent(totals.realised_return),
      `Yearly. With open notes at face value: ${percent(totals.realised_return_at_par)}`,
    ],
    ["Expected from here", percent(totals.expected_return), "Yearly, on the principal still owed"],
    [
      "Late notes",
      count(late?.notes ?? 0),
      late ? `${money.about(late.outstanding)} owed, worth ${money.about(late.value)}` : "No note is behind",
    ],
  );
}

export function defaults({ defaults, defaults_at_purchase: atPurchase, by_grade, by_vintage }) {
  const [title, groups] = by_grade.length > 1 ? ["Grade", by_grade] : ["Year of issue", by_vintage];
  const tip = (index) => {
    const { name, notes, defaults, expected_defaults } = groups[index];
    return `${name}: ${plural(notes, "note")}\n${count(defaults)} defaulted, ${count(expected_defaults)} forecast`;
  };
  const bars = (field, shift, style) => ({
    mark: "bar",
    size: 0.34,
    points: groups.map((group, index) => [index + shift, group[field]]),
    tip,
    ...style,
  });
  return card(
    { title: "Defaults against the forecast", actions: badge(...VERDICTS[defaults.verdict]) },
    h("p", {}, prose(defaults.message)),
    atPurchase &&
      h(
        "p",
        { class: "hint" },
        `Of the ${plural(atPurchase.notes, "note")} that Notepick scored before you bought: ${atPurchase.message}`,
      ),
    chart({
      x: { title, labels: groups.map((group) => group.name) },
      y: { title: "Notes", format: count, include: [0, 1] },
      series: [
        bars("defaults", -0.18, { tone: "bad", name: "Defaulted" }),
        bars("expected_defaults", 0.18, { tone: "faint", name: "Forecast by now" }),
      ],
    }),
  );
}

export function comingCash({ as_of, totals, stress, cash_by_month: cash }, money) {
  if (!totals.outstanding)
    return card({ title: "Coming cash" }, h("p", {}, "No note is open, so no more payments are due."));
  const year = cash.expected.slice(0, 12).reduce((sum, amount) => sum + amount, 0);
  const total = `${money.about((stress ?? totals).expected_cash)} is still to come after fees, ${money.about(year)} of it within 12 months.`;
  const stressed =
    stress &&
    `If defaults run at ${count(stress.multiplier)} times the forecast, ${total} ` +
      `The notes are then worth ${money.about(stress.value)}, and return ${percent(stress.expected_return)} a year from here.`;
  return card(
    { title: "Coming cash", actions: stress && badge("accent", "Under a stress") },
    h("p", {}, stressed || total),
    cashChart(cash, money, `Months after ${month(as_of)}`, (later) => month(as_of, later)),
  );
}
