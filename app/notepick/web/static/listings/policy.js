// The choice of model, and the bar that a listing must pass: a β or a precision.

import { $, put } from "../lib/dom.js";
import { MODELS } from "../lib/format.js";
import { options } from "../lib/parts.js";
import { TypingError, typedNumber, typedPercent } from "../lib/typed.js";
import { announce, state } from "../state.js";

const { model, extrapolate, kind, slider, typed } = $("#policy").elements;
const LABELS = {
  beta: "Caution: a higher β passes fewer, safer loans",
  precision: "Precision (%): the share of passing loans to be repaid",
};
const ranges = { beta: [0.1, 6], precision: [80, 99] };
const FIRST_BETA = 2;

const tenthsOfPercent = (share) => Math.floor(share * 1000) / 10;

/** This and the bar are given as the API's options. */
export const chosenModel = () => ({ model: model.value, extrapolate: extrapolate.checked });

export function chosenBar() {
  if (kind.value === "beta") return { beta: typedNumber(typed, 1000) };
  const precision = typedPercent(typed);
  if (!(precision > 0 && precision < 1)) throw new TypingError(typed, "write a percentage above 0 and below 100.");
  return { precision };
}

/** The slider spans the precisions that this model's evidence can promise. */
export function fitSlider({ cuts }) {
  const bounds = cuts.map((cut) => cut.precision_lower_bound);
  ranges.precision = [bounds.at(-1), Math.max(...bounds)].map(tenthsOfPercent);
  placeSlider();
}

function placeSlider() {
  [slider.min, slider.max] = ranges[kind.value];
  slider.step = 0.1;
  const value = parseFloat(typed.value.replace(",", "."));
  if (!Number.isNaN(value)) slider.value = value;
}

/** The other kind starts from about the same bar. */
function changeKind() {
  const { beta = FIRST_BETA, precision_lower_bound: bound } = state.scores?.policy ?? {};
  $("#policy-label").textContent = LABELS[kind.value];
  if (kind.value === "beta") typed.value = Number(beta.toPrecision(2));
  else typed.value = bound ? tenthsOfPercent(bound) : ranges.precision[1];
  placeSlider();
}

export function startPolicy() {
  put(model, options(MODELS));
  changeKind();
  $("#policy").addEventListener("submit", (event) => event.preventDefault());
  $("#policy").addEventListener("input", ({ target }) => {
    if (target === kind) changeKind();
    if (target === slider) typed.value = slider.value;
    if (target === typed) placeSlider();
    announce(target === model || target === extrapolate ? "model" : "bar");
  });
}
