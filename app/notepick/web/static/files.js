// The listings and the holdings in use: chosen, dropped, pasted, made up, or kept from before a reload.

import { send, snapshot } from "./lib/api.js";
import { $, ask, currentView, h, onFile, put } from "./lib/dom.js";
import { keepFile, keptFile, recall, remember } from "./lib/memory.js";
import { notice } from "./lib/parts.js";
import { Task } from "./lib/task.js";
import { announce, state } from "./state.js";

const reading = new Task($("#file-status"));
let replaced = null; // the last listings that were scored, in case the new file holds none

/** The names in index.html mark the examples. */
export const isExample = (file) => Boolean(file?.name.startsWith("Example: "));

export function useListings(file) {
  if (state.scores) replaced = state.listings;
  Object.assign(state, { listings: file, scores: null });
  keepFile("listings", file);
  put($("#source-notice"));
  showFiles();
  announce("listings");
}

export function useHoldings(file, platform = null) {
  state.holdings = file;
  keepFile("holdings", file);
  setHoldingsPlatform(platform);
  showFiles();
  announce("holdings");
}

export function setHoldingsPlatform(platform) {
  state.holdingsPlatform = platform;
  remember("holdings-platform", platform);
}

/** The server found owned notes in what was given as listings. */
export function moveToHoldings() {
  const notes = state.listings;
  useListings(replaced);
  useHoldings(notes);
  const kept = state.listings ? ` Your listings are still ${state.listings.name}.` : "";
  const link = h("a", { href: "#account" }, "See what they are worth");
  put(
    $("#source-notice"),
    notice("", [
      [`${notes.name} holds notes that you own, not loans for sale, so it is now your account.${kept} `, link, "."],
    ]),
  );
}

export async function restoreFiles() {
  [state.listings, state.holdings] = await Promise.all([keptFile("listings"), keptFile("holdings")]);
  state.holdingsPlatform = recall("holdings-platform");
}

function showFiles() {
  for (const [card, file] of [
    [$("#source"), state.listings],
    [$("#owned"), state.holdings],
  ]) {
    card.classList.toggle("empty", !file);
    card.querySelector(".name").textContent = file?.name ?? "";
  }
}

const load = (fetchFile, use) => reading.run("Reading the file…", fetchFile, use);

async function paste() {
  if (await ask($("#paste")))
    load(() => snapshot(new File([$("#paste textarea").value], "Pasted listings")), useListings);
}

function startDrops() {
  const highlight = (dragging) => document.body.classList.toggle("dragging", dragging);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    highlight(hasFiles(event));
    if (hasFiles(event)) event.preventDefault();
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", (event) => {
    highlight(false);
    if (!hasFiles(event)) return;
    event.preventDefault();
    const { files } = event.dataTransfer;
    if (files.length !== 1) return load(() => Promise.reject(new Error("Drop one file at a time.")));
    if (currentView() === "models") location.hash = "#listings";
    // The file goes to the input that it was dropped beside, as if it had been chosen there.
    const view = currentView() === "account" ? "#owned" : "#source";
    const strategy = /\.toml$/i.test(files[0].name) && state.scores && $("#strategy-file");
    const input = strategy || (event.target.closest?.(".slot") ?? $(view)).querySelector("[type=file]");
    input.files = files;
    input.dispatchEvent(new Event("change"));
  });
}

export function startFiles() {
  const inputs = { "#listings-file": useListings, "#owned-file": useHoldings, "#holdings-file": useHoldings };
  for (const [input, use] of Object.entries(inputs)) onFile($(input), (file) => load(() => snapshot(file), use));
  for (const button of document.querySelectorAll("[data-example]")) {
    const { example, name } = button.dataset;
    const fetchFile = async () => new File([await (await send(`static/examples/${example}.json`)).blob()], name);
    button.addEventListener("click", () => load(fetchFile, example.endsWith("notes") ? useHoldings : useListings));
  }
  $("#paste-open").addEventListener("click", paste);
  $("#no-listings").addEventListener("click", () => {
    useListings(null);
    replaced = null;
  });
  for (const button of ["#no-owned", "#no-holdings"]) $(button).addEventListener("click", () => useHoldings(null));
  startDrops();
  showFiles();
}
