// Builds the portfolio, and takes it away as soon as any of its inputs changes.

import { snapshot, upload } from "../lib/api.js";
import { $, h, put } from "../lib/dom.js";
import { chance, dollars, percent, plural } from "../lib/format.js";
import { figures, notice } from "../lib/parts.js";
import { Task } from "../lib/task.js";
import { on, state } from "../state.js";
import { cashByMonth, frontier, mixByGrade } from "./charts.js";
import { chosenHoldings, chosenOptions, followsBar, form, startForm } from "./form.js";
import { order, skipped } from "./order.js";
import { returns } from "./returns.js";

const CAUTION =
  "These figures rest on the model's probabilities. An optimiser favours the loans that the model overrates, so real returns tend to be lower.";

const output = $("#built");
const building = new Task($("#plan-status"), output);

async function fetchPortfolio(signal) {
  if (!state.scores) throw new Error("The listings are not scored yet. Wait, or put right what is reported above.");
  const options = chosenOptions(state.scores.model.platform);
  const listings = await state.source.read();
  const holdings = chosenHoldings() && (await snapshot(chosenHoldings()));
  const text = await (await upload("v1/portfolio", { listings, holdings }, options, signal)).text();
  return { listings, text, reply: JSON.parse(text) };
}

function headline({ invested, cash, allocations, expected_return, equal_weight, simulation, options }) {
  const loans = `${plural(allocations.length, "loan")}, at most ${dollars(options.max_per_loan)} each`;
  return figures(
    ["Expected return", percent(expected_return), `Yearly, after fees and losses. Equal weighting: ${percent(equal_weight.expected_return)}`],
    ["Invested", dollars(invested), cash ? `${loans}; ${dollars(cash)} stays in cash` : loans],
    ["In a bad case", percent(simulation.quantiles["0.05"]), "One simulated outcome in 20 is worse"],
    ["Chance of a loss", chance(simulation.loss_probability), `In ${plural(simulation.paths, "simulated outcome")}`],
  );
}

function show({ listings, text, reply }) {
  const cash = reply.cash_reason ? [`${dollars(reply.cash)} stays in cash. ${reply.cash_reason}`] : [];
  const warnings = notice("warning", [...cash, ...reply.warnings]);
  if (!reply.invested) return put(output, h("h2", {}, "Nothing to buy"), warnings, skipped(reply));
  put(
    output,
    headline(reply),
    h("p", { class: "hint" }, CAUTION),
    warnings,
    order(reply, text),
    h("div", { class: "pair" }, returns(reply, listings), frontier(reply)),
    h("div", { class: "pair" }, mixByGrade(reply), cashByMonth(reply)),
    skipped(reply),
  );
  output.firstChild.scrollIntoView({ block: "nearest" });
}

function withdraw() {
  const hadResult = output.hasChildNodes() || output.inert;
  building.cancel();
  put(output, hadResult && notice("", ["The inputs have changed. Build the portfolio again to get its order."]));
}

export function startPortfolio() {
  startForm();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    building.run("Building the portfolio…", fetchPortfolio, show);
  });
  form.addEventListener("input", withdraw);
  for (const change of ["source", "model", "promoted"]) on(change, withdraw);
  on("bar", () => followsBar() && withdraw());
}
