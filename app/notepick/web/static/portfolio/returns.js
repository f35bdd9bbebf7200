// The spread of returns, beside equal weighting and under a stress.

import { upload } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { h, put } from "../lib/dom.js";
import { chance, count, percent, percentTick } from "../lib/format.js";
import { card, options } from "../lib/parts.js";
import { Table } from "../lib/table.js";
import { Task } from "../lib/task.js";

const STRESSES = { 1.5: "Defaults × 1.5", 2: "Defaults × 2", 3: "Defaults × 3", recession: "Like 2007–2008" };
const COLUMNS = [
  { title: "Yearly return", show: (_, row) => row.name },
  { title: "Mean", kind: "number", show: (_, row) => percent(row.simulation.mean) },
  { title: "Bad case", kind: "number", show: (_, row) => percent(row.simulation.quantiles["0.05"]) },
  { title: "Chance of a loss", kind: "number", show: (_, row) => chance(row.simulation.loss_probability) },
];

/** Each simulation has its own bins, so heights are shares per percentage point, and the areas compare. */
function outline({ edges, shares }) {
  const steps = shares.flatMap((share, bin) => {
    const height = share / (100 * (edges[bin + 1] - edges[bin]) || 1);
    return [[edges[bin], height], [edges[bin + 1], height]];
  });
  return [[edges[0], 0], ...steps, [edges.at(-1), 0]];
}

function compared(rows) {
  const series = rows.flatMap(({ name, tone, simulation }) => {
    const points = outline(simulation.histogram);
    return [{ mark: "area", tone, points }, { mark: "line", tone, points, name }];
  });
  const x = { title: "Yearly return", format: percentTick };
  const y = { title: "Outcomes per point of return", format: percentTick };
  return [chart({ x, y, series }), new Table("Simulated returns", COLUMNS).show(rows)];
}

export function returns({ allocations, model, options: used, simulation, equal_weight }, listings) {
  const calm = [
    { name: "This portfolio", tone: "main", simulation },
    { name: "Equal weighting", tone: "other", simulation: equal_weight.simulation },
  ];
  const [body, stressing] = [h("div"), new Task(h("div"))];
  const select = h("select", { change: stress }, options(STRESSES));

  function stress() {
    const { extrapolate, risk_free_rate, paths, seed } = used;
    const request = {
      allocations: allocations.map(({ id, amount }) => ({ id, amount })),
      stress: Number(select.value) || select.value,
      ...{ model: model.name, version: model.version, extrapolate, risk_free_rate, paths, seed },
    };
    put(body, compared(calm));
    stressing.run(
      "Simulating the stress…",
      async (signal) => (await upload("v1/simulate", { listings }, request, signal)).json(),
      ({ simulation }) => {
        const name = `Stressed (× ${count(Number(simulation.stress.toFixed(2)))})`;
        put(body, compared([...calm, { name, tone: "bad", simulation }]));
      },
    );
  }

  select.value = "2";
  stress();
  const hint = `Expect somewhat less than the mean, since an optimiser picks the model's errors too. Equal weighting spreads
    the same dollars over every listing. A stress multiplies each month's chance of default.`;
  return card({ title: "Range of returns", hint, actions: h("label", {}, "Stress", select) }, stressing.status, body);
}
