// A release at a glance: how many pass, what they pay, and price against risk.

import { platformOf } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { count, finePercent, month, percent, percentAtLeast, percentTick, plural } from "../lib/format.js";
import { card, figures, responseNotices } from "../lib/parts.js";

const CROWDED = 600;

/** Of an even number, the lower of the middle two: always a listing's own figure. */
const median = (rows, field) => rows.map((row) => row[field]).sort((a, b) => a - b)[(rows.length - 1) >> 1];

export const provenance = ({ model, rows }) =>
  `${plural(rows.length, `${platformOf(model.platform).title} listing`)} · ` +
  `version ${model.version}, trained on loans through ${month(model.trained_through)}`;

export function warnings({ rows, ...response }) {
  const line = (field, words) => {
    const found = rows.filter((row) => row[field]).length;
    return found > 0 && `${plural(found, "listing")} ${words}`;
  };
  return responseNotices(response, [
    line("waiting", "would pass but for a term or rate that the model never saw. Tick “Extrapolate” to allow that."),
    line("barred", "cannot be bought. Show “Not for sale” in the table to see why."),
    line("error", "could not be scored. Show “Not scored” in the table to see why."),
  ]);
}

export function headline({ policy, expected_precision, rows }) {
  const passing = rows.filter((row) => row.passes);
  const past =
    policy.precision === null
      ? "Too few past loans passed this bar to check it"
      : `Past loans: ${percent(policy.precision)}, and at least ${percentAtLeast(policy.precision_lower_bound)} with 95% confidence`;
  return figures(
    [
      "Pass the bar",
      `${count(passing.length)} of ${count(rows.length)}`,
      `Default probability under ${percent(policy.threshold)}: low risk, not best buy`,
    ],
    ["Expected to be repaid", percent(expected_precision), past],
    ["Interest rate", finePercent(median(passing, "annual_rate")), "Median of those that pass"],
    [
      "Expected return",
      percent(median(passing, "expected_return")),
      "Median of those that pass: yearly, after fees and losses",
    ],
  );
}

export function priceAgainstRisk({ policy, rows }) {
  const scored = rows.filter((row) => !row.error);
  const best = scored
    .filter((row) => row.expected_return > 0 && !row.barred)
    .sort((a, b) => b.expected_return - a.expected_return)
    .slice(0, Math.ceil(scored.length / 10));
  const size = scored.length > CROWDED ? 3 : 8;
  const series = (rows, style) => ({
    mark: "dots",
    size,
    points: rows.map((row) => [row.default_probability, row.annual_rate]),
    tip: (place) => describe(rows[place]),
    ...style,
  });
  const rates = scored.map((row) => row.annual_rate).sort((a, b) => a - b);
  const bar = [rates[0] * 0.9, rates.at(-1)].map((rate) => [policy.threshold, rate]);
  return card(
    {
      title: "Interest rate against risk",
      hint: "Loans toward the upper left pay more for the same risk.",
      actions: h("a", { class: "onward", href: "#portfolio" }, "Turn a budget into an order →"),
    },
    chart({
      tall: true,
      x: { title: "Default probability", format: percentTick, include: [0] },
      y: { title: "Interest rate", format: percentTick },
      series: [
        series(
          scored.filter((row) => !row.passes),
          { tone: "faint", name: "Does not pass" },
        ),
        series(
          scored.filter((row) => row.passes),
          { tone: "main", name: "Passes" },
        ),
        series(best, {
          mark: "ring",
          tone: "accent",
          size: size * 2,
          name: "Best value: top tenth by expected return",
        }),
        { mark: "dashed", tone: "other", name: "The bar", points: bar },
      ],
    }),
  );
}

const describe = (row) =>
  `${row.id} · ${row.grade ?? "no grade"} · ${row.term_months} months\n` +
  `Rate ${finePercent(row.annual_rate)}, default ${percent(row.default_probability)}\n` +
  `Expected return ${percent(row.expected_return)}`;
