// Scores the listings again whenever they, the model, the bar or the key change.

import { moveToHoldings } from "../files.js";
import { call, loadPlatforms, score, versionPath } from "../lib/api.js";
import { $, put, reveal } from "../lib/dom.js";
import { notice } from "../lib/parts.js";
import { Task } from "../lib/task.js";
import { announce, on, state } from "../state.js";
import { chosenBar, chosenModel, fitControls, startPolicy } from "./policy.js";
import { headline, priceAgainstRisk, provenance, warnings } from "./summary.js";
import { scoreTable } from "./table.js";
import { judge } from "./verdict.js";

const SETTLE_MS = 300; // a slider that is still moving sends nothing

const output = $("#scores");
const scoring = new Task($("#score-status"), output);
const validations = new Map(); // by version

function show(response) {
  const first = !state.scores;
  const rows = response.results.map((result, index) => {
    const judged = judge(result, response.policy);
    return { ...result, ...judged, index, passes: judged.verdict === "Passes" };
  });
  const scores = (state.scores = { ...response, rows });
  put($("#source-facts"), provenance(scores));
  fitControls(validations.get(scores.model.version), scores.model.name);
  const parts = rows.length
    ? [headline(scores), warnings(scores), priceAgainstRisk(scores), scoreTable(state.listings, scores)]
    : notice("warning", ["This release holds no listings. Try again after the next one.", ...scores.warnings]);
  put(output, parts);
  announce("scores");
  if (first) reveal($("#source-notice").hasChildNodes() ? $("#source-notice") : output);
}

function rescore(delayMs = 0) {
  const { listings } = state;
  if (!listings) return scoring.cancel();
  const fetchScores = async (signal) => {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    signal.throwIfAborted();
    const response = await score(listings, { ...chosenModel(), ...chosenBar() }, signal);
    const { platform, version } = response.model;
    await loadPlatforms(platform);
    if (!validations.has(version)) validations.set(version, (await call(versionPath(version), { signal })).evidence);
    return response;
  };
  scoring.run("Scoring…", fetchScores, show, { handlers: { owned_notes: moveToHoldings } });
}

export function startListings() {
  startPolicy();
  on("listings", () => [output, $("#source-facts")].forEach((part) => put(part)));
  on("listings model promoted key", rescore);
  on("bar", () => rescore(SETTLE_MS));
  rescore();
}
