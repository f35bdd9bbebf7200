// The form as the API's options and back, and those options as a strategy file.

import { platformOf, post, server, snapshot } from "../lib/api.js";
import { download } from "../lib/download.js";
import { moneyIn } from "../lib/format.js";
import { parseExact } from "../lib/json.js";
import { TypingError, percentText, typedMoney, typedPercent } from "../lib/typed.js";
import { chosenBar, chosenModel, setPolicy } from "../listings/policy.js";
import { drawForm, followsBar, inputs, termBoxes } from "./form.js";
import { plan } from "./plan.js";

const SUMS = ["budget", "max_per_loan"];
// By name, the most that each may be in percent.
const SHARES = {
  min_return: 99,
  max_default_probability: 100,
  risk_free_rate: 50,
  max_volatility: 100,
  max_loan_share: 100,
};
const LIMITED = ["grade", "state", "purpose"];

const given = (entries) => Object.fromEntries(entries.filter(([, value]) => value !== undefined));
const unlessEmpty = (table) => (Object.keys(table).length ? table : undefined);

/** An empty box gives no option, so the server's default applies. */
export function chosenOptions() {
  const { roles, currency } = platformOf(plan.platform);
  const share = (name) => (inputs[name].disabled ? undefined : typedPercent(inputs[name], SHARES[name]));
  const grades = given([
    ["min", inputs.best.value || undefined],
    ["max", inputs.worst.value || undefined],
  ]);
  const terms = given(termBoxes().map((box) => [box.name.slice(5), typedPercent(box)]));
  const chosen = {
    ...given(SUMS.map((name) => [name, typedMoney(inputs[name], moneyIn(currency).sign)])),
    objective: inputs.objective.value,
    ...given(Object.entries(chosenModel())),
    ...(followsBar() && chosenBar()),
    ...given(Object.keys(SHARES).map((name) => [name, share(name)])),
    filters: given([[roles.grade, unlessEmpty(grades)]]),
    limits: given([
      ...LIMITED.map((role) => [roles[role], typedPercent(inputs[role])]),
      [roles.term, unlessEmpty(terms)],
    ]),
  };
  for (const name of ["max_volatility", "max_loan_share"]) {
    if (chosen[name] === 0) throw new TypingError(inputs[name], "write a percentage above 0, or leave the box empty.");
  }
  for (const [[name, field], value] of plan.further) {
    if (field === undefined) chosen[name] = value;
    else if (!Object.hasOwn(chosen[name], field)) chosen[name][field] = value;
    else
      throw new Error(
        `Both a box and the strategy's ${name}.${field} set this field. Empty the box, or remove that setting.`,
      );
  }
  return chosen;
}

/** The boxes' texts for one filter or limit, or undefined if the form cannot say all of it. */
function boxesFor(kind, field, value, { roles, grades }) {
  const role = [...LIMITED, "term"].find((one) => roles[one] && [one, roles[one]].includes(field));
  const parts = Object.entries(value);
  if (kind === "filters") {
    const boxes = { min: "best", max: "worst" };
    const fits =
      role === "grade" && parts.length > 0 && parts.every(([end, grade]) => end in boxes && grades.includes(grade));
    return fits ? parts.map(([end, grade]) => [boxes[end], grade]) : undefined;
  }
  if (LIMITED.includes(role) && typeof value === "number") return [[role, percentText(value)]];
  const byTerm = role === "term" && parts.length > 0 && parts.every(([term]) => /^[1-9]\d*$/.test(term));
  return byTerm ? parts.map(([term, share]) => [`term ${term}`, percentText(share)]) : undefined;
}

/** Replaces the whole form, but for a budget that the options leave out. Nothing that they say is dropped. */
export function applyOptions(options, platform = plan.platform) {
  const {
    filters,
    limits,
    objective,
    stress,
    model,
    extrapolate,
    beta,
    precision,
    platform: named,
    frontier,
    ...rest
  } = options;
  const values = { budget: plan.values.budget, objective, candidates: beta || precision ? "passing" : "all" };
  const further = [];
  for (const [name, value] of Object.entries(rest)) {
    if (value === null || JSON.stringify(value) === JSON.stringify(server.defaults[name])) continue;
    if (SUMS.includes(name)) values[name] = value.toLocaleString("en-US", { maximumFractionDigits: 2 });
    else if (name in SHARES) values[name] = percentText(value);
    else further.push([[name], value]);
  }
  for (const [kind, table] of Object.entries({ filters, limits })) {
    for (const [field, value] of Object.entries(table ?? {})) {
      const boxes = boxesFor(kind, field, value, platformOf(platform));
      if (boxes?.every(([box]) => !(box in values))) Object.assign(values, Object.fromEntries(boxes));
      else further.push([[kind, field], value]);
    }
  }
  Object.assign(plan, { platform, values, further, stress: String(stress ?? plan.stress) });
  drawForm();
  setPolicy(options);
}

/** The server reads the TOML, so that the page takes exactly what the command does. */
export async function readStrategy(file, signal) {
  const response = await post("v1/strategies/check", await snapshot(file), {}, signal);
  return parseExact(await response.text());
}

const isTable = (value) => typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON(value);
const tomlKey = (key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key));
const tomlPairs = (entries) =>
  entries.filter(([, value]) => value !== null).map(([key, value]) => `${tomlKey(key)} = ${tomlValue(value)}`);

/** JSON's strings, numbers and booleans are TOML's too. */
function tomlValue(value) {
  if (Array.isArray(value)) return `[${value.map(tomlValue).join(", ")}]`;
  return isTable(value) ? `{ ${tomlPairs(Object.entries(value)).join(", ")} }` : JSON.stringify(value);
}

export function saveStrategy(options) {
  const entries = Object.entries(options);
  const tables = entries.filter(([, value]) => isTable(value) && unlessEmpty(value));
  const lines = [
    "# A Notepick strategy. Shares are fractions. Use it with `notepick portfolio` or `notepick backtest`: --strategy FILE",
    ...tomlPairs(entries.filter(([, value]) => !isTable(value))),
    ...tables.flatMap(([name, table]) => ["", `[${name}]`, ...tomlPairs(Object.entries(table))]),
  ];
  download("strategy.toml", "application/toml", `${lines.join("\n")}\n`);
}
