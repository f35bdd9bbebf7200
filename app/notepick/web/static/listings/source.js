// Where the listings come from: a chosen or dropped file, pasted text, or the example.

import { send, snapshot } from "../lib/api.js";
import { $, ask } from "../lib/dom.js";
import { announce, state } from "../state.js";

/** Reading waits for the first request, so that a slow file cannot overtake one chosen after it. */
function use(name, read) {
  let blob;
  state.source = { name, read: async () => (blob ??= await read()) };
  state.scores = null;
  $("#source").classList.remove("empty");
  $("#source-name").textContent = name;
  announce("source");
}

function useFile(file) {
  if (!file) return;
  use(file.name, () => snapshot(file));
  if (location.hash === "#models") location.hash = "#listings";
}

async function paste() {
  if (!(await ask($("#paste")))) return;
  const text = $("#paste textarea").value;
  use("Pasted listings", () => snapshot(new File([text], "The pasted text")));
}

export function startSource() {
  $("#choose").addEventListener("click", () => $("#file").click());
  $("#file").addEventListener("change", ({ target }) => {
    useFile(target.files[0]);
    target.value = ""; // or choosing the same file again would do nothing
  });
  $("#paste-open").addEventListener("click", paste);
  $("#example").addEventListener("click", () =>
    use("Example: made-up LendingClub listings", async () => (await send("static/example.json")).blob()),
  );

  const highlight = (dragging) => document.body.classList.toggle("dragging", dragging);
  const ours = (event) => event.dataTransfer.types.includes("Files") && event.target.type !== "file";
  addEventListener("dragover", (event) => {
    highlight(ours(event));
    if (ours(event)) event.preventDefault();
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", (event) => {
    highlight(false);
    if (!ours(event)) return;
    event.preventDefault();
    const { files } = event.dataTransfer;
    if (files.length === 1) return useFile(files[0]);
    use(`${files.length} files`, () => Promise.reject(new Error("Drop one listings file at a time.")));
  });
}
