// Starts each part, and shows the view that the address names.

import { $ } from "./lib/dom.js";
import { startKey } from "./lib/key.js";
import { startListings } from "./listings/view.js";
import { startSource } from "./listings/source.js";
import { loadVersions } from "./models/view.js";
import { startPortfolio } from "./portfolio/view.js";
import { on, state } from "./state.js";

const currentView = () => (["#portfolio", "#models"].includes(location.hash) ? location.hash.slice(1) : "listings");

function showView() {
  const view = currentView();
  for (const part of document.querySelectorAll("[data-views]")) {
    const waiting = "needsListings" in part.dataset && !state.source;
    part.hidden = waiting || !part.dataset.views.split(" ").includes(view);
  }
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  document.title = `${$("nav [aria-current]").textContent} · Notepick`;
}

function navigate() {
  showView();
  scrollTo(0, 0);
  if (currentView() === "models") loadVersions();
}

startKey();
startSource();
startListings();
startPortfolio();
on("source", showView);
addEventListener("hashchange", navigate);
navigate();
