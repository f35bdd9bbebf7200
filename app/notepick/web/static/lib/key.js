// The caller's key, kept for the life of the tab. A new one replaces it only once the server accepts it.

import { announce } from "../state.js";
import { loadPlatforms, send } from "./api.js";
import { $, ask } from "./dom.js";
import { recall, remember } from "./memory.js";

const dialog = $("#key");
const { secret } = $("#key form").elements;
let asking = null;

/** Resolves to whether a key was entered. Requests that are refused together share one question. */
export function askForKey(reason) {
  asking ??= (async () => {
    $("#key-reason").textContent = reason;
    $("#key-error").hidden = true;
    $("#key-forget").hidden = !recall("key");
    const entered = await ask(dialog);
    secret.value = "";
    asking = null;
    return entered;
  })();
  return asking;
}

function useKey(key) {
  remember("key", key);
  dialog.close(key ? "yes" : "");
  announce("key");
}

async function checkKey() {
  const key = secret.value.trim();
  try {
    await send("v1/models", { key });
    if (!dialog.open) return;
    remember("key", key);
    await loadPlatforms();
    useKey(key);
  } catch (error) {
    const kept = recall("key") ? " Your earlier key is still in use." : "";
    $("#key-error").textContent = error.needsKey
      ? `That key was refused. It may be mistyped or revoked.${kept}`
      : error.message;
    $("#key-error").hidden = false;
    secret.select();
  }
}

export function startKey() {
  $("#key-open").addEventListener("click", () =>
    askForKey(
      recall("key") ? "A key is in use. Another replaces it." : "Only a server with keys switched on needs one.",
    ),
  );
  $("#key-forget").addEventListener("click", () => useKey(null));
  $("#key form").addEventListener("submit", (event) => {
    if (event.submitter.value !== "yes") return;
    event.preventDefault();
    checkKey();
  });
}
