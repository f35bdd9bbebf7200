// The two objectives side by side, as forecast and under a stress.

import { upload } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { h, put } from "../lib/dom.js";
import { OBJECTIVES, STRESSES, chance, count, percent, percentTick, plural } from "../lib/format.js";
import { card, options } from "../lib/parts.js";
import { Task } from "../lib/task.js";
import { plan, savePlan } from "./plan.js";

/** Columns of figures under `titles`. A row is a heading, or [name, cell(column)]. The `chosen` column is tinted. */
export function sideBySide(label, titles, columns, rows, chosen) {
  const kind = (index) => (index === chosen ? "number chosen" : "number");
  const row = (entry) =>
    typeof entry === "string"
      ? h("th", { colspan: titles.length + 1 }, entry)
      : [
          h("th", { scope: "row" }, entry[0]),
          columns.map((column, index) => h("td", { class: kind(index) }, entry[1](column))),
        ];
  const head = h(
    "tr",
    {},
    h("td"),
    titles.map((title, index) => h("th", { scope: "col", class: kind(index) }, title)),
  );
  return h(
    "table",
    { class: "versus", "aria-label": label },
    h("thead", {}, head),
    h(
      "tbody",
      {},
      rows.map((entry) => h("tr", {}, row(entry))),
    ),
  );
}

/** The rows that describe a simulation, which `pick(column)` finds. */
export function outcomeRows(pick, money) {
  const both = (rate, sum) => [percent(rate), sum != null && h("small", {}, money.gain(sum))];
  const row = (name, cell) => [name, (column) => (pick(column) ? cell(pick(column), column) : "–")];
  return [
    row("Expected return", (one, column) => both(one.expected_return ?? column.expected_return, one.profit?.expected)),
    row("In a bad case", (one) => both(one.expected_shortfall, one.profit?.expected_shortfall)),
    row("Chance of a loss", (one) => chance(one.loss_probability)),
  ];
}

/** Each simulation has its own bins, so heights are shares per percentage point, and the areas compare. */
function outline({ edges, shares }) {
  const steps = shares.flatMap((share, bin) => {
    const height = share / (100 * (edges[bin + 1] - edges[bin]) || 1);
    return [
      [edges[bin], height],
      [edges[bin + 1], height],
    ];
  });
  return [[edges[0], 0], ...steps, [edges.at(-1), 0]];
}

function spread(curves) {
  const series = curves.flatMap(([name, tone, simulation]) => {
    const points = outline(simulation.histogram);
    return [
      { mark: "area", tone, points },
      { mark: "line", tone, points, name },
    ];
  });
  return chart({
    tall: true,
    x: { title: "Yearly return", format: percentTick },
    y: { title: "Outcomes per point of return", format: percentTick },
    series,
  });
}

/** `choose(objective)` builds the other order. */
export function compare(portfolio, listings, money, choose) {
  const { model, options: used, alternative } = portfolio;
  const own = { ...portfolio, objective: used.objective };
  const orders = Object.keys(OBJECTIVES).flatMap((objective) =>
    [own, alternative].filter((one) => one?.objective === objective),
  );
  const [table, plot] = [h("div"), h("div")];
  const stressing = new Task(h("div"));
  const select = h("select", { change: stress }, options({ [plan.stress]: `Defaults × ${plan.stress}`, ...STRESSES }));

  function draw(stressed) {
    const multiplier = stressed.get(own)?.stress;
    const calm = (order) => !order.simulation.stress && order.simulation;
    const pick = (order) =>
      order === own ? h("b", {}, "This order") : h("button", { click: () => choose(order.objective) }, "Use this one");
    const rows = [
      ["Invested", (order) => [money.exact(order.invested), h("small", {}, plural(order.allocations.length, "loan"))]],
      ...(calm(own) ? ["As forecast", ...outcomeRows(calm, money)] : []),
      multiplier ? `If defaults run at ${count(multiplier)} times the forecast` : "Under the stress",
      ...outcomeRows((order) => stressed.get(order), money),
      ...(alternative ? [["", pick]] : []),
    ];
    put(
      table,
      sideBySide(
        "The two objectives",
        orders.map((order) => OBJECTIVES[order.objective]),
        orders,
        rows,
        orders.indexOf(own),
      ),
    );
    const curves = [
      ["This order", "main", calm(own)],
      [OBJECTIVES[alternative?.objective], "other", alternative && calm(alternative)],
      ["This order, under the stress", "bad", stressed.get(own)],
    ].filter(([, , simulation]) => simulation);
    put(plot, curves.length > 0 && spread(curves));
  }

  function stress() {
    plan.stress = select.value;
    savePlan();
    const { extrapolate, risk_free_rate, assumptions, paths, seed } = used;
    const shared = {
      platform: model.platform,
      model: model.name,
      version: model.version,
      extrapolate,
      risk_free_rate,
      assumptions,
      paths,
      seed,
    };
    const simulate = async (order, signal) => {
      const allocations = order.allocations.map(({ id, amount }) => ({ id, amount }));
      const response = await upload(
        "v1/simulate",
        { listings },
        { ...shared, allocations, stress: Number(plan.stress) || plan.stress },
        signal,
      );
      return [order, (await response.json()).simulation];
    };
    draw(new Map());
    if (!listings) return;
    stressing.run(
      "Simulating the stress…",
      (signal) => Promise.all(orders.map((order) => simulate(order, signal))),
      (pairs) => draw(new Map(pairs)),
    );
  }

  select.value = plan.stress;
  stress();
  const hint =
    "Returns are yearly, and sums are the gain over the loans' life. A bad case is the average of the worst outcome in 20.";
  return h(
    "div",
    { class: "pair" },
    card({ title: "The two objectives", hint, actions: h("label", {}, "Stress", select) }, stressing.status, table),
    card(
      {
        title: "Range of returns",
        hint: "Where a curve is high, that return is likely. A stress multiplies each month's chance of default.",
      },
      plot,
    ),
  );
}
