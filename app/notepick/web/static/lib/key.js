// The caller's key, kept for the life of the tab.

import { $, ask } from "./dom.js";

let asking = null;

export const storedKey = () => sessionStorage.getItem("notepick-key");

/** Resolves to whether the user answered. Requests that are refused together share one question. */
export function askForKey(reason) {
  asking ??= (async () => {
    const form = $("#key form");
    $("#key-reason").textContent = reason;
    const answered = await ask($("#key"));
    if (answered) sessionStorage.setItem("notepick-key", form.elements.secret.value.trim());
    form.reset();
    asking = null;
    return answered;
  })();
  return asking;
}

export function startKey() {
  $("#key-open").addEventListener("click", () =>
    askForKey(storedKey() ? "A key is in use. Another replaces it." : "Only a server with keys switched on needs one."),
  );
}
