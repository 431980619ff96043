// Requests to the server. The token is kept where only this origin can read it, and taken out of the address.

import { $, fill } from "./dom.js";

const given = document.querySelector("meta[name=token]").content;
history.replaceState(null, "", `/${location.hash}`);

function token() {
  try {
    if (given) localStorage.setItem("token", given);
    return localStorage.getItem("token");
  } catch {
    return given; // storage is turned off, so a reload needs the printed address again
  }
}
const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };

/** A template tag, so that what goes into a path stays one part of it. */
export const path = (pieces, ...parts) => String.raw(pieces, ...parts.map(encodeURIComponent));

function explained(error) {
  return error instanceof TypeError ? new Error("Hearth cannot be reached. Is `hearth web` still running?") : error;
}

async function request(method, route, body, signal) {
  const sent = JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value);
  const response = await fetch(`/api/${route}`, { method, headers, signal, body: sent }).catch((error) => {
    throw explained(error);
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw Object.assign(new Error(reply?.error.message ?? `HTTP ${response.status}`), { status: response.status });
}

export const call = async (...parts) => (await request(...parts)).json();
export const get = (route) => call("GET", route);
export const lookUp = (name, fields, signal) => call("POST", `lookups/${name}`, fields, signal);

/** Gives each event of a stream to `take`. Aborting `signal` hangs up, which stops the work. */
export async function stream(route, body, signal, take) {
  const reader = (await request("POST", route, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch((error) => {
      throw explained(error);
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.type === "Error") throw new Error(event.message);
      take(event);
    }
  }
}

/** Shows what went wrong above the page, or with no error takes that away. */
export function trouble(error) {
  fill($("trouble"), error?.message).hidden = !error;
}
