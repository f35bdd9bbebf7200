// A portfolio's place on the frontier, its grades and its cash.

import { platformOf } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { finePercent, percentTick, twoPlaces } from "../lib/format.js";
import { card, cashChart } from "../lib/parts.js";

/** With notes or pending orders, the frontier is the whole account's. */
export function frontier({ frontier, account, equal_weight, ...order }) {
  if (!frontier) return null;
  const describe = ({ expected_return, volatility, sharpe }) =>
    `Return ${finePercent(expected_return)}\nVolatility ${finePercent(volatility)}\nSharpe ratio ${twoPlaces(sharpe)}`;
  const series = (rows, style) => ({
    mark: "dots",
    points: rows.map((row) => [row.volatility, row.expected_return]),
    tip: (index) => describe(rows[index]),
    ...style,
  });
  const [own, other] = account?.before ? [account.after, account.before] : [order, equal_weight];
  const [ownName, otherName] = account?.before
    ? ["Your account after this order", "Your account today"]
    : ["This order", "The same sum in every listing"];
  const hint =
    `The frontier is the most return found at each risk, inside your limits. ${ownName} has a volatility of ` +
    `${finePercent(own.volatility)} and a Sharpe ratio of ${twoPlaces(own.sharpe)}, which is over the loans' whole life and so not comparable with a fund's.`;
  return card(
    { title: "Return against risk", hint },
    chart({
      x: { title: "Volatility", format: percentTick },
      y: { title: "Expected return", format: percentTick },
      series: [
        series(frontier, { mark: "line", tone: "faint", name: "Frontier" }),
        series(frontier, { tone: "faint", size: 6 }),
        series([other], { tone: "other", size: 13, name: otherName }),
        series([own], { tone: "main", size: 13, name: ownName }),
      ],
    }),
  );
}

export function mixByGrade({ mix, model }, money) {
  const { grades } = platformOf(model.platform);
  if (!grades.length) return null;
  const labels = [...new Set([...grades, ...Object.keys(mix)])];
  const points = labels.map((label, index) => [index, mix[label] ?? 0]);
  const tip = (index) => `${labels[index]}: ${money.exact(points[index][1])}`;
  const hint = labels
    .filter((label) => mix[label])
    .map((label) => `${label} ${money.exact(mix[label])}`)
    .join(" · ");
  const y = { title: "Invested", format: money.tick, include: [0] };
  return card(
    { title: "Mix by grade", hint },
    chart({ x: { title: "Grade", labels }, y, series: [{ mark: "bar", tone: "main", points, tip }] }),
  );
}

export const cashByMonth = ({ simulation }, money) =>
  card(
    {
      title: "Cash by month",
      hint: "Principal and interest that come back from this order, after fees. None is reinvested.",
    },
    cashChart(simulation.cash_by_month, money, "Months from now", (month) => `Month ${month}`),
  );
