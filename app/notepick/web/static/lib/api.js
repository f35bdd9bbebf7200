// Calls to the server. Paths are relative, so that the page also works below a proxy's prefix.

import { recall } from "./memory.js";

// Without any `user:password@` of the address, which `fetch` refuses.
const BASE = location.origin + location.pathname;

/** The key has a header of its own, since a proxy may need `Authorization` for its password. */
export async function send(path, { key = recall("key"), ...request } = {}) {
  const response = await fetch(new URL(path, BASE), { ...request, headers: key ? { "X-API-Key": key } : {} }).catch(
    () => {
      throw new Error("The server cannot be reached. Check that `notepick serve` is running, then try again.");
    },
  );
  if (response.ok) return response;
  const { status } = response;
  const problem = await response.json().catch(() => ({}));
  const needsKey = status === 401 && "request_id" in problem;
  const refused = key ? "Your key was refused. It may have been revoked." : "This server needs a key.";
  throw Object.assign(new Error(needsKey ? refused : explain(status, problem)), {
    status,
    code: problem.code,
    needsKey,
  });
}

/** A response without a problem's `detail` is a proxy's. */
function explain(status, { detail, request_id }) {
  if (detail) return status === 500 ? `${detail} (${request_id})` : detail;
  if (status === 401) return "The proxy in front of this server wants its password. Reload the page to enter it.";
  if (status === 413)
    return "The file is too large for the proxy in front of this server. Zip it, and choose it again.";
  return `The server answered with status ${status}. Try again in a moment.`;
}

export const call = async (path, request) => (await send(path, request)).json();

/** One file as the body, with the options that have a value in the query. */
export function post(path, file, options, signal) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value !== undefined));
  return send(`${path}?${query}`, { method: "POST", body: file, signal });
}

export const score = async (file, options, signal) => (await post("v1/score", file, options, signal)).json();

/** Files, with the options as one JSON part. */
export function upload(path, files, options, signal) {
  const body = new FormData();
  for (const [name, file] of Object.entries(files)) if (file) body.append(name, file, name);
  body.append("options", JSON.stringify(options));
  return send(path, { method: "POST", body, signal });
}

export const versionPath = (version) => `v1/models/${encodeURIComponent(version)}`;

/** The limit on a body, and a portfolio's default options. */
export const server = await call("static/server.json");

/** By name: each platform's title, currency, note size, grades and the columns that play each role. */
export const platforms = new Map();

/** A stored response may name a platform that is not known at the moment. */
export const platformOf = (name) => platforms.get(name) ?? { name, title: name, grades: [], roles: {} };

/** With a name, only if that platform is new: one can be added while the page is open. */
export async function loadPlatforms(name) {
  if (platforms.has(name)) return;
  for (const platform of (await call("v1/platforms")).platforms) platforms.set(platform.name, platform);
}

/** A copy, so that every request sees the same bytes even if the file is saved again. */
export async function snapshot(file) {
  if (file.size > server.max_body_mb * 2 ** 20) {
    throw new Error(
      `${file.name} is over this server's limit of ${server.max_body_mb} MB. Zip it, and choose it again.`,
    );
  }
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. It may be a folder, or have changed. Choose the file again.`);
  });
  return new File([bytes], file.name);
}
