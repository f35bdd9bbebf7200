// The choice of platform and model, and the bar that a listing must pass: a β or a precision.

import { $, put } from "../lib/dom.js";
import { MODELS } from "../lib/format.js";
import { keepForm } from "../lib/memory.js";
import { offerPlatforms, options } from "../lib/parts.js";
import { TypingError, percentText, typedNumber, typedPercent } from "../lib/typed.js";
import { announce, on, state } from "../state.js";

const form = $("#policy");
const { platform, model, extrapolate, kind, slider, typed } = form.elements;
const LABELS = {
  beta: "Caution: a higher β passes fewer, safer loans",
  precision: "Precision (%): the share of passing loans to be repaid",
};
const ranges = { beta: [0.1, 6], precision: [80, 99] };
const FIRST_BETA = 2;

const tenthsOfPercent = (share) => Math.floor(share * 1000) / 10;

/** This and the bar are given as the API's options. */
export const chosenModel = () => ({
  platform: platform.value || undefined,
  model: model.value,
  extrapolate: extrapolate.checked,
});

export function chosenBar() {
  if (kind.value === "beta") return { beta: typedNumber(typed, 1000) };
  const precision = typedPercent(typed);
  if (!(precision > 0 && precision < 1)) throw new TypingError(typed, "write a percentage above 0 and below 100.");
  return { precision };
}

/** Sets the controls from a strategy's or a stored portfolio's options. Without a bar, the present one stays. */
export function setPolicy(given) {
  if (given.platform) platform.value = given.platform;
  model.value = given.model ?? "blend";
  extrapolate.checked = given.extrapolate ?? false;
  if (given.beta) [kind.value, typed.value] = ["beta", given.beta];
  if (given.precision) [kind.value, typed.value] = ["precision", percentText(given.precision)];
  placeSlider();
  announce("model");
}

/** Offers only the version's own models, and the precisions that the one in use can promise. */
export function fitControls({ models }, name) {
  for (const option of model.options) option.disabled = !(option.value in models);
  const bounds = models[name].cuts.map((cut) => cut.precision_lower_bound);
  if (bounds.length) ranges.precision = [bounds.at(-1), Math.max(...bounds)].map(tenthsOfPercent);
  placeSlider();
}

function placeSlider() {
  $("#policy-label").textContent = LABELS[kind.value];
  [slider.min, slider.max] = ranges[kind.value];
  slider.step = 0.1;
  const value = parseFloat(typed.value.replace(",", "."));
  if (!Number.isNaN(value)) slider.value = value;
}

/** The other kind starts from about the same bar. */
function changeKind() {
  const { beta = FIRST_BETA, precision_lower_bound: bound } = state.scores?.policy ?? {};
  if (kind.value === "beta") typed.value = Number(beta.toPrecision(2));
  else typed.value = bound ? tenthsOfPercent(bound) : ranges.precision[1];
}

export function startPolicy() {
  put(model, options(MODELS));
  offerPlatforms(platform);
  keepForm(form);
  placeSlider();
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (target === kind) changeKind();
    if (target === slider) typed.value = slider.value;
    else placeSlider();
    announce([kind, slider, typed].includes(target) ? "bar" : "model");
  });
  on("key scores", () => offerPlatforms(platform));
  on("listings", () => {
    platform.value = ""; // it was named for the last file
    for (const option of model.options) option.disabled = false;
  });
}
