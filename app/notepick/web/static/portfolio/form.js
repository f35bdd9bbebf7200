// The form's boxes, which follow the listings' platform and terms, and what they hold.

import { platformOf, server } from "../lib/api.js";
import { $, h, put } from "../lib/dom.js";
import { OBJECTIVES, moneyIn, percent } from "../lib/format.js";
import { notice, options } from "../lib/parts.js";
import { labelOf } from "../lib/typed.js";
import { on, state } from "../state.js";
import { uncounted } from "./owned.js";
import { plan, savePlan } from "./plan.js";

export const form = $("#plan");
export const inputs = form.elements;
export const followsBar = () => inputs.candidates.value === "passing";
export const termBoxes = () => [...$("#terms").querySelectorAll("input")];

/** Makes the boxes fit the platform and the listings, and fills them from the plan. */
export function drawForm() {
  const { currency, grades, roles } = platformOf(plan.platform);
  for (const sign of form.querySelectorAll(".currency")) sign.textContent = moneyIn(currency).sign;
  for (const label of form.querySelectorAll("[data-role]")) label.hidden = !roles[label.dataset.role];
  for (const select of [inputs.best, inputs.worst]) {
    put(
      select,
      options({ "": "Any" }),
      grades.map((grade) => h("option", {}, grade)),
    );
  }
  const limited = Object.keys(plan.values)
    .filter((name) => name.startsWith("term "))
    .map((name) => Number(name.slice(5)));
  const offered = (state.scores?.rows ?? []).map((row) => row.term_months).filter(Boolean);
  const terms = [...new Set([...limited, ...offered])].sort((a, b) => a - b);
  const box = (term) => h("input", { name: `term ${term}`, inputmode: "decimal", placeholder: "No limit" });
  if (String(termBoxes().map(({ name }) => name.slice(5))) !== String(terms)) {
    put(
      $("#terms"),
      terms.map((term) => h("label", {}, `Most in ${term}-month loans (%) `, box(term))),
    );
  }
  // Someone who has set a bar expects the order to respect it.
  const defaults = { objective: "max_sharpe", candidates: plan.barMoved ? "passing" : "all" };
  for (const input of inputs) if (input.name) input.value = plan.values[input.name] ?? defaults[input.name] ?? "";
  drawFurther();
  summarise();
  savePlan();
}

function drawFurther() {
  const item = (entry) => {
    const name = entry[0].join(".");
    const remove = () => {
      plan.further = plan.further.filter((other) => other !== entry);
      drawForm();
      form.dispatchEvent(new Event("input"));
    };
    const button = h(
      "button",
      { type: "button", class: "link", click: remove, "aria-label": `Remove ${name}` },
      "Remove",
    );
    return h("li", {}, h("code", {}, `${name} = ${JSON.stringify(entry[1])}`), button);
  };
  const list = h(
    "div",
    { class: "notice" },
    h("p", {}, "These settings of the strategy have no box here, and apply too:"),
    h("ul", { class: "removable" }, plan.further.map(item)),
  );
  put($("#further"), plan.further.length > 0 && list);
}

const setBoxes = () =>
  [...$("#limits").querySelectorAll("input, select")].filter((box) => box.value.trim() && !box.disabled);
const worded = (box) => `${labelOf(box)} ${box.value.trim().replace(/\s*%$/, "")}${box.matches("input") ? "%" : ""}`;

/** What is set stays in sight while its boxes are folded away. */
function summarise() {
  inputs.max_volatility.disabled = inputs.objective.value !== "max_return";
  $("#limits-set").textContent = setBoxes().map(worded).join(" · ") || "None set";
}

/** Grades mean other things on another platform, which may also lack a field that was limited. */
function changePlatform(name) {
  const [before, now] = [platformOf(plan.platform), platformOf(name)];
  const stale = ["best", "worst", ...["grade", "state", "purpose"].filter((role) => !now.roles[role])];
  const cleared = stale.filter((box) => plan.values[box]).map((box) => `${labelOf(inputs[box])} ${plan.values[box]}`);
  for (const box of stale) delete plan.values[box];
  const first = plan.platform === null;
  plan.platform = name;
  const changes = [
    cleared.length > 0 && `These ${before.title} settings do not carry over, and were cleared: ${cleared.join("; ")}.`,
    !first && before.currency !== now.currency && `Your budget and cap for one loan are now in ${now.currency}.`,
    ...uncounted(),
  ].filter(Boolean);
  if (changes.length)
    put($("#source-notice"), notice("warning", [`These listings are from ${now.title}.`, ...changes]));
}

export function startForm() {
  put(inputs.objective, options(OBJECTIVES));
  inputs.risk_free_rate.placeholder = percent(server.defaults.risk_free_rate);
  form.addEventListener("input", ({ target: { name, value } }) => {
    if (!name) return;
    plan.values[name] = value;
    if (!value && name.startsWith("term ")) delete plan.values[name];
    summarise();
    savePlan();
  });
  on("bar", () => {
    plan.barMoved = true;
    drawForm();
  });
  on("scores", () => {
    if (state.scores.model.platform !== plan.platform) changePlatform(state.scores.model.platform);
    drawForm();
  });
  drawForm();
}
