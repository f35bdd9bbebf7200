// Builds or reopens a portfolio, and takes it away as soon as any of its inputs changes.

import { useListings } from "../files.js";
import { loadPlatforms, upload } from "../lib/api.js";
import { $, h, onFile, put, reveal } from "../lib/dom.js";
import { OBJECTIVES, chance, count, moment, moneyIn, percent, plural } from "../lib/format.js";
import { parseExact } from "../lib/json.js";
import { keepFile, keptFile } from "../lib/memory.js";
import { figures, notice, responseNotices } from "../lib/parts.js";
import { Task } from "../lib/task.js";
import { TypingError } from "../lib/typed.js";
import { startRecords, storedFile } from "../records.js";
import { on, state } from "../state.js";
import { inAccount } from "./account.js";
import { cashByMonth, frontier, mixByGrade } from "./charts.js";
import { compare } from "./compare.js";
import { drawForm, followsBar, form, inputs, startForm } from "./form.js";
import { order, skipped } from "./order.js";
import { addOrder, countedHoldings, countedOrders, readOrder, startOwned } from "./owned.js";
import { plan } from "./plan.js";
import { applyOptions, chosenOptions, readStrategy, saveStrategy } from "./strategy.js";

const STORED_COLUMNS = [
  { title: "Invested", kind: "number", show: (_, row) => moneyIn(row.currency).exact(row.invested) },
  { title: "Loans", kind: "number", show: (_, row) => count(row.loans) },
  { title: "Expected return", kind: "number", show: (_, row) => percent(row.expected_return) },
  { title: "Aim", show: (_, row) => OBJECTIVES[row.objective] ?? "–" },
];

const output = $("#built");
const building = new Task($("#plan-status"), output);
const filing = new Task($("#plan-status")); // reads and writes strategies and orders, and leaves the portfolio be
let refreshStored;

async function fetchPortfolio(signal) {
  const options = { ...chosenOptions(), frontier: true };
  if (options.budget === undefined) throw new TypingError(inputs.budget, "write how much to invest.");
  options.pending = [options.pending ?? [], countedOrders()].flat();
  return (
    await upload("v1/portfolio", { listings: state.listings, holdings: countedHoldings() }, options, signal)
  ).text();
}

function build() {
  building.run("Building the portfolio…", fetchPortfolio, (text) => {
    keepAndShow(text);
    refreshStored();
  });
}

function buildFor(objective) {
  plan.values.objective = objective;
  drawForm();
  build();
}

function headline({ invested, cash, allocations, expected_return, expected_profit, equal_weight, simulation }, money) {
  const loans = `In ${plural(allocations.length, "loan")}`;
  const inAll = (sum) => (sum == null ? "" : `${money.gain(sum)} in all. `);
  return figures(
    [
      "Expected return",
      percent(expected_return),
      `${inAll(expected_profit)}Yearly, after fees and losses. Spread over every listing: ${percent(equal_weight.expected_return)}`,
    ],
    ["Invested", money.exact(invested), cash ? `${loans}; ${money.exact(cash)} stays in cash` : loans],
    [
      "In a bad case",
      percent(simulation.expected_shortfall),
      `${inAll(simulation.profit?.expected_shortfall)}The average of the worst outcome in 20`,
    ],
    ["Chance of a loss", chance(simulation.loss_probability), `In ${plural(simulation.paths, "simulated outcome")}`],
  );
}

function show(text) {
  const portfolio = { ...JSON.parse(text), text };
  const { request, simulation, cash, cash_reason: cashReason } = portfolio;
  const money = moneyIn(portfolio.currency);
  const origin = notice("", [
    request &&
      `This portfolio was stored on ${moment(request.created_at)}. Its listings may have closed since, or been ordered already.`,
    simulation?.stress &&
      `It was built under a stress of ${count(simulation.stress)} times the defaults, which the bad case, the chance of a loss and the cash include.`,
  ]);
  const warnings = responseNotices(portfolio, [cashReason && `${money.exact(cash)} stays in cash. ${cashReason}`]);
  if (!portfolio.invested)
    return put(
      output,
      origin,
      h("h2", {}, "Nothing to buy"),
      warnings,
      inAccount(portfolio, money),
      skipped(portfolio),
    );
  put(
    output,
    origin,
    headline(portfolio, money),
    warnings,
    order(portfolio, money),
    compare(portfolio, state.listings, money, buildFor),
    inAccount(portfolio, money),
    h("div", { class: "pair" }, mixByGrade(portfolio, money), cashByMonth(portfolio, money)),
    frontier(portfolio),
    skipped(portfolio),
  );
}

function keepAndShow(text) {
  keepFile("portfolio", new File([text], "portfolio"));
  show(text);
  reveal(output);
}

/** Its listings and settings come back too. The notes and pending orders stay today's. */
async function reopen(text) {
  const { model, request } = parseExact(text);
  await loadPlatforms(model.platform);
  const { pending, ...options } = request.options;
  useListings(storedFile(text, "listings"));
  applyOptions(options, model.platform);
  keepAndShow(text);
}

function withdraw() {
  const hadResult = output.hasChildNodes() || output.inert;
  building.cancel();
  keepFile("portfolio", null);
  put(
    output,
    hadResult && state.listings && notice("", ["The inputs have changed. Build the portfolio again to get its order."]),
  );
}

function startFiles() {
  $("#strategy-save").addEventListener("click", () => filing.run("Saving…", chosenOptions, saveStrategy));
  onFile($("#strategy-file"), (file) => {
    location.hash = "#portfolio";
    const apply = (options) => {
      applyOptions(options);
      put(output, notice("", [`The form now holds ${file.name}. Build the portfolio to get its order.`]));
    };
    filing.run("Reading the strategy…", (signal) => readStrategy(file, signal), apply);
  });
  onFile($("#pending-file"), (file) => filing.run("Reading the order…", () => readOrder(file), addOrder));
}

export async function startPortfolio() {
  startForm();
  startOwned();
  startFiles();
  refreshStored = startRecords($("#stored-portfolios"), "portfolio", STORED_COLUMNS, reopen);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    build();
  });
  form.addEventListener("input", ({ target }) => target.type !== "file" && withdraw());
  on("listings holdings pending model promoted", withdraw);
  on("pending", () => reveal($("#pending-facts")));
  on("bar", () => followsBar() && withdraw());
  const kept = await keptFile("portfolio");
  if (kept) show(await kept.text());
}
