// Brings back the tab's work, starts each part, and shows the view that the address names.

import { enterAccount, startAccount } from "./account/view.js";
import { restoreFiles, startFiles } from "./files.js";
import { loadPlatforms } from "./lib/api.js";
import { $, currentView } from "./lib/dom.js";
import { askForKey, startKey } from "./lib/key.js";
import { forgetOldFiles } from "./lib/memory.js";
import { startListings } from "./listings/view.js";
import { loadVersions } from "./models/view.js";
import { startPortfolio } from "./portfolio/view.js";
import { on, state } from "./state.js";

/** A part is shown in the views that it lists, once the state that it `needs` is there. */
function showView() {
  const view = currentView();
  for (const part of document.querySelectorAll("[data-views]")) {
    const { needs, views } = part.dataset;
    part.hidden = (needs && !state[needs]) || !views.split(" ").includes(view);
  }
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  document.title = `${$("nav [aria-current]").textContent} · Notepick`;
}

function navigate() {
  showView();
  scrollTo(0, 0);
  if (currentView() === "account") enterAccount();
  if (currentView() === "models") loadVersions();
}

startKey();
const [, refusal] = await Promise.all([restoreFiles(), loadPlatforms().catch((error) => error)]);
on("listings scores holdings", showView);
on("key", () => currentView() === "models" && loadVersions());
startFiles();
startListings();
await Promise.all([startPortfolio(), startAccount()]);
addEventListener("hashchange", navigate);
navigate();
forgetOldFiles();
if (refusal?.needsKey) askForKey(refusal.message);
