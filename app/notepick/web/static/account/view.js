// Values the notes that the user owns, again whenever they or the options change.

import { setHoldingsPlatform, useHoldings } from "../files.js";
import { loadPlatforms, platformOf, post } from "../lib/api.js";
import { $, h, put, reveal } from "../lib/dom.js";
import { STRESSES, count, moment, moneyIn, month, plural } from "../lib/format.js";
import { keepFile, keepForm, keptFile } from "../lib/memory.js";
import { notice, offerPlatforms, options, responseNotices } from "../lib/parts.js";
import { Task } from "../lib/task.js";
import { TypingError, percentText, typedPercent } from "../lib/typed.js";
import { startRecords, storedFile } from "../records.js";
import { announce, on, state } from "../state.js";
import { breakdown, everyNote, watchlist } from "./notes.js";
import { comingCash, defaults, headline } from "./summary.js";

const STORED_COLUMNS = [
  { title: "Value", kind: "number", show: (_, row) => moneyIn(row.currency).about(row.value) },
  { title: "Outstanding", kind: "number", show: (_, row) => moneyIn(row.currency).about(row.outstanding) },
  { title: "Notes", kind: "number", show: (_, row) => count(row.notes) },
];

const [form, output] = [$("#valuation"), $("#valued")];
const { platform, as_of: asOf, discount_rate: discountRate, stress } = form.elements;
const valuing = new Task($("#account-status"), output);
let stale = false; // the notes were not valued with today's key or version
let refreshStored;

function chosenOptions() {
  if (!/^(\d{4}-(0?[1-9]|1[0-2]))?$/.test(asOf.value.trim()))
    throw new TypingError(asOf, "write the year and month, as in 2024-06.");
  const given = (input) => input.value.trim() || undefined;
  return {
    platform: given(platform),
    as_of: given(asOf),
    discount_rate: typedPercent(discountRate),
    stress: given(stress),
  };
}

function show(text) {
  const account = JSON.parse(text);
  const { model, request, totals } = account;
  const money = moneyIn(account.currency);
  const notes = plural(totals.notes, `${platformOf(model.platform).title} note`);
  put($("#owned-facts"), `${notes} as of ${month(account.as_of)} · version ${model.version}`);
  put(
    output,
    notice("", [request && `This valuation was stored on ${moment(request.created_at)}.`]),
    headline(account, money),
    responseNotices(account),
    h("div", { class: "pair" }, defaults(account), comingCash(account, money)),
    watchlist(account, money),
    breakdown(account, money),
    everyNote(account, money),
  );
  setHoldingsPlatform(model.platform);
  announce("valued");
}

function keepAndShow(text) {
  keepFile("account", new File([text], "account"));
  show(text);
  reveal(document.activeElement === stress ? output.querySelector(".pair > :last-child") : output);
}

function value() {
  stale = false;
  keepFile("account", null);
  if (!state.holdings) return valuing.cancel();
  const fetchAccount = async (signal) => {
    const text = await (await post("v1/account", state.holdings, chosenOptions(), signal)).text();
    await loadPlatforms(JSON.parse(text).model.platform);
    return text;
  };
  valuing.run("Valuing the notes…", fetchAccount, (text) => {
    keepAndShow(text);
    refreshStored();
  });
}

function reopen(text) {
  const { model, request } = JSON.parse(text);
  useHoldings(storedFile(text, "holdings"), model.platform);
  const given = request.options;
  if (given.stress && !STRESSES[given.stress])
    stress.append(...options({ [given.stress]: `Defaults × ${given.stress}` }));
  [platform.value, asOf.value, stress.value] = [given.platform ?? "", given.as_of ?? "", given.stress ?? ""];
  discountRate.value = given.discount_rate == null ? "" : percentText(given.discount_rate);
  keepAndShow(text);
}

/** Each valuation is stored, so none is made again until it is looked at. */
export const enterAccount = () => stale && value();

export async function startAccount() {
  put(
    stress,
    options({ "": "None" }),
    Object.entries(STRESSES)
      .sort()
      .map(([value, name]) => h("option", { value }, name)),
  );
  offerPlatforms(platform);
  keepForm(form);
  refreshStored = startRecords($("#stored-accounts"), "account", STORED_COLUMNS, reopen);
  form.addEventListener("change", value);
  form.addEventListener("submit", (event) => event.preventDefault());
  on("holdings", () => {
    platform.value = asOf.value = ""; // they described the last file
    for (const part of [output, $("#owned-facts")]) put(part);
    if (state.holdingsPlatform)
      valuing.cancel(); // a stored valuation comes with its notes
    else value();
  });
  on("key promoted", () => {
    offerPlatforms(platform);
    stale = true;
    if (!$("#account").hidden) value();
  });
  const kept = await keptFile("account");
  if (kept) show(await kept.text());
  stale = !kept;
}
