// What a reload must not lose. Settings live as long as the tab. Files are too large for that store, so they go
// to IndexedDB under ids that only this tab knows.

import { parseExact } from "./json.js";

const KEEP_FILES_MS = 24 * 3600 * 1000; // a closed tab cannot delete its own, so a later visit does

/** Servers below different prefixes of one host share a store. */
const scoped = (name) => `${location.pathname}:${name}`;

export const recall = (name, store = sessionStorage) => parseExact(store.getItem(scoped(name)) ?? "null");
export const remember = (name, value, store = sessionStorage) => store.setItem(scoped(name), JSON.stringify(value));

const finished = (request) =>
  new Promise((resolve, reject) =>
    Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }),
  );

const opening = indexedDB.open("notepick");
opening.onupgradeneeded = () => opening.result.createObjectStore("files");
const database = finished(opening);

/** Where the browser refuses to store, the page works all the same, and a reload forgets the files. */
const withFiles = (act) =>
  database
    .then((opened) => finished(act(opened.transaction("files", "readwrite").objectStore("files"))))
    .catch(() => null);

/** An id begins with the time, so that the old ones are a range of keys. */
export function keepFile(name, file) {
  const [old, id] = [recall(name), file ? [Date.now(), Math.random()] : null];
  remember(name, id);
  if (old) withFiles((files) => files.delete(old));
  if (id) withFiles((files) => files.put(file, id));
}

export async function keptFile(name) {
  const id = recall(name);
  const stored = id && (await withFiles((files) => files.get(id)));
  // In memory, since the stored copy may be deleted while this one is in use.
  return stored ? new File([await stored.arrayBuffer()], stored.name) : null;
}

export const forgetOldFiles = () =>
  withFiles((files) => files.delete(IDBKeyRange.upperBound([Date.now() - KEEP_FILES_MS])));

/** Puts back the values that a form had when the page was last left. */
export function keepForm(form) {
  const controls = [...form.elements].filter((control) => control.name);
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  const saved = recall(form.id) ?? {};
  for (const control of controls) if (control.name in saved) control[property(control)] = saved[control.name];
  const save = () =>
    remember(form.id, Object.fromEntries(controls.map((control) => [control.name, control[property(control)]])));
  addEventListener("pagehide", save);
}
