// The budget and limits, as the API's options.

import { server } from "../lib/api.js";
import { $, h, put } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { TypingError, typedDollars, typedPercent } from "../lib/typed.js";
import { chosenBar, chosenModel } from "../listings/policy.js";
import { on, state } from "../state.js";

const NOTE_DOLLARS = 25;

export const form = $("#plan");
const inputs = form.elements;

export const chosenHoldings = () => inputs.holdings.files[0];
export const followsBar = () => inputs.candidates.value === "passing";

/** JSON leaves out whatever is undefined, so an empty box takes the server's default. */
export function chosenOptions(platform) {
  const { fields } = server.platforms[platform];
  const budget = typedDollars(inputs.budget, NOTE_DOLLARS);
  if (budget === undefined) throw new TypingError(inputs.budget, "write how much to invest.");
  const long = typedPercent(inputs.long);
  const [min, max] = [inputs.best.value || undefined, inputs.worst.value || undefined];
  return {
    budget,
    ...chosenModel(),
    ...(followsBar() && chosenBar()),
    objective: inputs.objective.value,
    max_per_loan: typedDollars(inputs.max_per_loan, NOTE_DOLLARS),
    max_volatility: inputs.max_volatility.disabled ? undefined : typedPercent(inputs.max_volatility),
    risk_free_rate: typedPercent(inputs.risk_free_rate, 50),
    filters: { [fields.grade]: (min ?? max) && { min, max } },
    limits: {
      [fields.grade]: typedPercent(inputs.grade),
      [fields.state]: typedPercent(inputs.state),
      [fields.purpose]: typedPercent(inputs.purpose),
      [fields.term]: long === undefined ? undefined : { 60: long },
    },
    frontier: true,
  };
}

function offerGrades() {
  const { platform } = state.scores.model;
  if (form.dataset.platform === platform) return;
  form.dataset.platform = platform;
  for (const select of [inputs.best, inputs.worst]) {
    put(select, h("option", { value: "" }, "Any"), server.platforms[platform].grades.map((grade) => h("option", {}, grade)));
  }
}

export function startForm() {
  let candidatesChosen = false;
  inputs.risk_free_rate.placeholder = percent(server.risk_free_rate);
  form.addEventListener("input", ({ target }) => {
    candidatesChosen ||= target === inputs.candidates;
    inputs.max_volatility.disabled = inputs.objective.value !== "max_return";
    $("#no-holdings").hidden = !chosenHoldings();
  });
  $("#no-holdings").addEventListener("click", () => {
    inputs.holdings.value = "";
    inputs.holdings.focus();
    form.dispatchEvent(new Event("input"));
  });
  // Someone who has set a bar expects the order to respect it.
  on("bar", () => {
    if (!candidatesChosen) inputs.candidates.value = "passing";
  });
  on("scores", offerGrades);
}
