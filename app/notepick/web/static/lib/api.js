// Calls to the server. Paths are relative, so that the page also works below a proxy's prefix.

import { askForKey, storedKey } from "./key.js";

export async function send(path, request = {}) {
  for (;;) {
    const key = storedKey();
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    const response = await fetch(path, { ...request, headers }).catch(() => {
      throw new Error("The server cannot be reached. Check that `notepick serve` is running, then try again.");
    });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const reason = key ? "That key was refused. It may be mistyped or revoked." : "This server needs a key.";
    if (response.status === 401 && (await askForKey(reason))) continue;
    throw Object.assign(new Error(explain(response.status, problem)), { status: response.status });
  }
}

function explain(status, { detail, request_id }) {
  if (status === 401) return "This server needs a valid key. Try again to enter one.";
  if (status === 500 && detail) return `${detail} (${request_id})`;
  return detail ?? `The server answered with status ${status}. Try again in a moment.`;
}

export const call = async (path, request) => (await send(path, request)).json();

export const score = (blob, options, signal) =>
  call(`v1/score?${new URLSearchParams(options)}`, { method: "POST", body: blob, signal });

/** Files, with the options as one JSON part. */
export function upload(path, files, options, signal) {
  const body = new FormData();
  for (const [name, blob] of Object.entries(files)) if (blob) body.append(name, blob);
  body.append("options", JSON.stringify(options));
  return send(path, { method: "POST", body, signal });
}

export const versionPath = (version) => `v1/models/${encodeURIComponent(version)}`;

/** The platforms' titles, field names and grades, the limit on a body, and the default risk-free rate. */
export const server = await call("static/server.json");

/** A copy, so that every request sees the same bytes even if the file is saved again. */
export async function snapshot(file) {
  if (file.size > server.max_body_mb * 2 ** 20) {
    throw new Error(`${file.name} is over this server's limit of ${server.max_body_mb} MB. Zip it, or use \`notepick score\`.`);
  }
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. It may be a folder, or have changed. Choose the file again.`);
  });
  return new Blob([bytes]);
}
