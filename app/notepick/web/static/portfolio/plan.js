// What the portfolio form holds, kept across reloads.

import { recall, remember } from "../lib/memory.js";

/**
 * `values` are the boxes' texts by name, for the platform called `platform`; a term's limit is "term 36".
 * `further` are a strategy's options that have no box, each as [path, value].
 */
export const plan = recall("plan") ?? { platform: null, values: { budget: "1,000" }, further: [], stress: "2" };

export const savePlan = () => remember("plan", plan);
