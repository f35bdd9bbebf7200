// Scores the listings again whenever they, the model or the bar change.

import { call, score, versionPath } from "../lib/api.js";
import { $, put } from "../lib/dom.js";
import { notice } from "../lib/parts.js";
import { Task } from "../lib/task.js";
import { announce, on, state } from "../state.js";
import { chosenBar, chosenModel, fitSlider, startPolicy } from "./policy.js";
import { headline, priceAgainstRisk, provenance, warnings } from "./summary.js";
import { scoreTable } from "./table.js";

const SETTLE_MS = 300; // a slider that is still moving sends nothing

const scoring = new Task($("#score-status"), $("#scores"));
const evidenceByVersion = new Map();

function rescore(delayMs = 0) {
  const { source } = state;
  if (!source) return;
  const fetch = async (signal) => {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    signal.throwIfAborted();
    const reply = await score(await source.read(), { ...chosenModel(), ...chosenBar() }, signal);
    const { version } = reply.model;
    if (!evidenceByVersion.has(version)) {
      evidenceByVersion.set(version, (await call(versionPath(version), { signal })).evidence);
    }
    return reply;
  };
  scoring.run("Scoring…", fetch, (reply) => {
    state.scores = reply;
    put($("#source-facts"), provenance(reply));
    fitSlider(evidenceByVersion.get(reply.model.version).models[reply.model.name]);
    const parts = reply.results.length
      ? [headline(reply), warnings(reply), priceAgainstRisk(reply), scoreTable(source, reply)]
      : notice("warning", ["This release holds no listings. Try again after the next one.", ...reply.warnings]);
    put($("#scores"), parts);
    announce("scores");
  });
}

export function startListings() {
  startPolicy();
  on("source", () => ["#scores", "#source-facts"].forEach((part) => put($(part))));
  for (const change of ["source", "model", "promoted"]) on(change, rescore);
  on("bar", () => rescore(SETTLE_MS));
}
