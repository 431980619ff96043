// Each service that the supervisor lists, with its state, its memory and a button to restart it.

import { call, get, path, trouble } from "./api.js";
import { $, counted, fill, h, note, redraw } from "./dom.js";

const restarting = new Set();

async function restart(name) {
  if (restarting.has(name)) return;
  restarting.add(name);
  const restarted = call("POST", path`services/${name}/restart`).finally(() => restarting.delete(name));
  await Promise.all([restarted.catch(trouble), refresh()]);
  await refresh();
}

function tile({ name, state, pid, rss_mb: megabytes, restarts, calls, last_error: error, enabled }, total) {
  const resting = enabled ? state === "stopped" && "Starts when it is needed" : `Turned off by services.${name}`;
  const facts = [pid ? `pid ${pid}` : resting, restarts > 0 && counted(restarts, "restart"), calls > 0 && counted(calls, "call")];
  const label = restarting.has(name) ? "Starting…" : pid ? "Restart" : "Start";
  return h("article.card.padded", { "aria-label": name },
    h("div.bar", h("h2", name), h(`span.state.${state}`, enabled || pid ? state : "off")),
    h("p.figure", pid ? [megabytes.toLocaleString(), h("small", " MB")] : "–"),
    h("progress", { value: total ? megabytes / total : 0, "aria-label": "Share of the services' memory" }),
    error && note(error, "warning"),
    h("div.bar", h("span.facts", facts.filter(Boolean).join(" · ")),
      h("button", { disabled: !enabled, "data-key": name, "aria-label": `${label} ${name}`, onclick: () => restart(name).catch(trouble) }, label)));
}

export async function refresh() {
  const { tier, pid, services, available_mb: free, tier_reason: reason, paused } = await get("services");
  const total = services.reduce((sum, service) => sum + service.rss_mb, 0);
  const running = `Supervisor pid ${pid} · ${tier} tier · ${total.toLocaleString()} MB in use, ${free.toLocaleString()} MB free`;
  fill($("supervisor"), pid ? running : "The supervisor is not running. Anything that needs it starts it.");
  redraw($("service-news"), [reason, paused], () => [reason && note(`The tier moved: ${reason}.`), paused && note(`Background work waits: ${paused}.`)]);
  const shown = services.map(({ cpu_seconds, ...rest }) => rest);
  redraw($("service-list"), [shown, [...restarting]], () => shown.map((service) => tile(service, total)));
}
