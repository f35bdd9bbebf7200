// A portfolio's place on the frontier, its grades and its cash.

import { server } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { count, dollars, finePercent, percent, percentTick } from "../lib/format.js";
import { card } from "../lib/parts.js";
import { Table } from "../lib/table.js";

const DOLLAR_TICKS = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  notation: "compact",
  maximumSignificantDigits: 3,
});
const dollarAxis = (title) => ({ title, format: DOLLAR_TICKS.format, include: [0] });

const RISK_COLUMNS = [
  { title: "Holding", show: (_, row) => row.name },
  { title: "Expected return", kind: "number", show: (_, row) => percent(row.expected_return) },
  { title: "Volatility", kind: "number", show: (_, row) => finePercent(row.volatility) },
  { title: "Sharpe ratio", kind: "number", show: (_, row) => row.sharpe.toFixed(2) },
];

export function frontier(reply) {
  const series = (rows, style) => ({
    mark: "dots",
    points: rows.map((row) => [row.volatility, row.expected_return]),
    tip: (place) => {
      const { expected_return, volatility, sharpe } = rows[place];
      return `Return ${finePercent(expected_return)}\nVolatility ${finePercent(volatility)}\nSharpe ratio ${sharpe.toFixed(2)}`;
    },
    ...style,
  });
  return card(
    {
      title: "Return against risk",
      hint: "The frontier is the most return found at each risk, inside your limits. The Sharpe ratio is over the loans' whole life, so it runs far above a fund's.",
    },
    chart({
      x: { title: "Volatility", format: percentTick },
      y: { title: "Expected return", format: percentTick },
      series: [
        series(reply.frontier, { mark: "line", tone: "faint", name: "Frontier" }),
        series(reply.frontier, { tone: "faint", size: 6 }),
        series([reply.equal_weight], { tone: "other", size: 13, name: "Equal weighting" }),
        series([reply], { tone: "main", size: 13, name: "This portfolio" }),
      ],
    }),
    new Table("Return against risk", RISK_COLUMNS).show([
      { ...reply, name: "This portfolio" },
      { ...reply.equal_weight, name: "Equal weighting" },
    ]),
  );
}

export function mixByGrade({ mix, model }) {
  const labels = [...new Set([...server.platforms[model.platform].grades, ...Object.keys(mix)])];
  const points = labels.map((label, place) => [place, mix[label] ?? 0]);
  const tip = (place) => `${labels[place]}: ${dollars(points[place][1])}`;
  const hint = Object.entries(mix).map(([label, amount]) => `${label} ${dollars(amount)}`).join(" · ");
  return card(
    { title: "Mix by grade", hint },
    chart({ x: { title: "Grade", labels }, y: dollarAxis("Invested"), series: [{ mark: "bar", tone: "main", points, tip }] }),
  );
}

export function cashByMonth({ simulation }) {
  const { expected, low, high } = simulation.cash_by_month;
  const byMonth = (amounts) => amounts.map((amount, place) => [place + 1, amount]);
  const tip = (place) => `Month ${place + 1}: ${dollars(expected[place])}\n${dollars(low[place])} to ${dollars(high[place])}`;
  return card(
    { title: "Cash by month", hint: "Principal and interest that come back, after fees. None is reinvested." },
    chart({
      x: { title: "Months from now", format: count, include: [0] },
      y: dollarAxis("Received"),
      series: [
        { mark: "line", tone: "main", name: "Expected", points: byMonth(expected), tip },
        { mark: "area", tone: "main", name: "Nine outcomes in ten", points: [...byMonth(high), ...byMonth(low).reverse()] },
      ],
    }),
  );
}
