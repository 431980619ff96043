// Search, and the picture of a symbol's callers and callees.

import { lookUp, path } from "./api.js";
import { source } from "./blocks.js";
import { $, counted, fill, h, note, shortened, svg } from "./dom.js";
import { code } from "./text.js";

const HITS = 12;
const PREVIEW_LINES = 8;
const MOST_DRAWN = 8; // on each side
const BOX = { width: 216, height: 42, gap: 10, letters: 26 };
const narrow = matchMedia("(max-width: 760px)");
let [searching, tracing, drawn, searched, best] = [null, null, null, "", null];

const shortName = ({ symbol, kind }) => symbol.split(/\.|::/).slice(kind === "method" ? -2 : -1).join(".");
// By file and name, since lines move, and a module may be named like a function.
const placeOf = ({ path: file, symbol, kind }) => (kind === "module" ? file : `${file}::${symbol}`);
const walkTo = (node) => (location.hash = path`#search/${searched}/${placeOf(node)}`);

function box(node, x, y, role) {
  const follow = () => role !== "target" && walkTo(node);
  const place = `${node.path.split("/").pop()}:${node.start}`;
  const pressable = role === "target" ? { tabindex: -1 } : { tabindex: 0, role: "button", "aria-label": `${role} ${node.symbol}` };
  return svg(`g.node.${role}`, { transform: `translate(${x} ${y})`, ...pressable, onclick: follow, onkeydown: ({ key }) => (key === "Enter" || key === " ") && follow() },
    svg("title", `${node.symbol}\n${node.path}:${node.start}`),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 8 }),
    svg("text", { x: 11, y: 18 }, shortened(shortName(node), BOX.letters)),
    svg("text.small", { x: 11, y: 33 }, shortened(place, BOX.letters + 4)));
}

/** Callers to the left and callees to the right; on a phone, above and below. */
function layout(callers, callees) {
  const [step, middle] = [BOX.height + BOX.gap, BOX.height / 2];
  if (narrow.matches) {
    const [indent, top] = [64, callers * step + (callers ? 14 : 0)];
    const rows = (count, first) => Array.from({ length: count }, (_, at) => [indent, first + at * step]);
    return {
      size: [indent + BOX.width, top + step + 14 + callees * step],
      target: [0, top],
      callers: rows(callers, 0),
      callees: rows(callees, top + step + 14),
      inward: ([x, y]) => `M${x} ${y + middle}H44q-14 0-14 14V${top - 2}`,
      outward: ([x, y]) => `M30 ${top + BOX.height}V${y + middle - 14}q0 14 14 14H${x - 2}`,
    };
  }
  const [column, height] = [BOX.width + 84, Math.max(callers, callees, 1) * step - BOX.gap];
  const rows = (count, x) => Array.from({ length: count }, (_, at) => [x, (height + BOX.gap - count * step) / 2 + at * step]);
  const curve = (x, y, toY) => `M${x} ${y}c42 0 34 ${toY - y} 74 ${toY - y}h8`;
  return {
    size: [2 * column + BOX.width, height],
    target: [column, height / 2 - middle],
    callers: rows(callers, 0),
    callees: rows(callees, 2 * column),
    inward: ([, y]) => curve(BOX.width, y + middle, height / 2),
    outward: ([, y]) => curve(column + BOX.width, height / 2, y + middle),
  };
}

function picture(target, callers, callees) {
  const at = layout(callers.length, callees.length);
  const edge = (node, d) => svg(`path.call.${node.certain ? "" : "guessed"}`, { d, "marker-end": "url(#arrow)" });
  return svg("svg.calls", { viewBox: `-3 -3 ${at.size[0] + 6} ${at.size[1] + 6}`, role: "group", "aria-label": `Callers and callees of ${target.symbol}` },
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, svg("path", { d: "M0 0 8 4 0 8z" })),
    callers.map((node, n) => [edge(node, at.inward(at.callers[n])), box(node, ...at.callers[n], "caller")]),
    box(target, ...at.target, "target"),
    callees.map((node, n) => [edge(node, at.outward(at.callees[n])), box(node, ...at.callees[n], "callee")]));
}

function drawCalls() {
  if (!drawn) return fill($("calls"));
  const { target, callers, callees, truncated, most } = drawn;
  const showAll = () => Object.assign(drawn, { most: Infinity }) && drawCalls();
  const guessed = [...callers, ...callees].some((node) => !node.certain);
  return fill($("calls"), h("figure.card.padded",
    h("figcaption.bar", h("h2.mono", target.symbol), source(target)),
    picture(target, callers.slice(0, most), callees.slice(0, most)),
    h("div.bar",
      h("span.muted", `${counted(callers.length, "caller")} and ${counted(callees.length, "callee")}${truncated ? ", or more" : ""}.`,
        guessed && " A dashed line is a match by name alone."),
      Math.max(callers.length, callees.length) > most && h("button.plain", { onclick: showAll }, "Show all"))));
}

async function trace(symbol, { focus = false } = {}) {
  tracing?.abort();
  const { signal } = (tracing = new AbortController());
  try {
    const [up, down] = await Promise.all(["callers", "callees"].map((verb) => lookUp(verb, { symbol, depth: 1 }, signal)));
    const ownFirst = (nodes) => nodes.toSorted((a, b) => Boolean(a.test) - Boolean(b.test));
    const sides = { callers: ownFirst(up.hits), callees: down.hits, truncated: up.truncated || down.truncated };
    drawn = up.target && { target: up.target, ...sides, most: MOST_DRAWN };
    drawCalls();
    if (!focus) return;
    if (!drawn) fill($("calls"), (up.notices ?? []).map((text) => note(text, "warning")));
    $("calls").querySelector(".target")?.focus();
    $("calls").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (!signal.aborted) fill($("calls"), note(error.message, "error"));
  }
}

function hit(found) {
  const calls = found.symbol && h("button.plain", { onclick: () => walkTo(found) }, "Calls");
  const preview = found.text.split("\n").slice(0, PREVIEW_LINES).join("\n");
  return h("article.card.hit", h("div.bar", h("strong.mono", found.symbol ?? found.path), source(found), calls), code(preview, found.path, found.start));
}

async function search(query) {
  searching?.abort();
  tracing?.abort();
  const { signal } = (searching = new AbortController());
  [searched, best, drawn] = [query, null, null];
  drawCalls();
  fill($("hits"), query && h("p.busy", "Searching"));
  if (!query) return;
  try {
    const { hits, strategy, notices = [] } = await lookUp("search", { query, k: HITS }, signal);
    const summary = h("p.muted", hits.length ? `${counted(hits.length, "result")}, by ${strategy} search` : "No results.");
    fill($("hits"), notices.map((text) => note(text, "warning")), summary, hits.map(hit));
    best = hits.find(({ symbol }) => `.${symbol}`.endsWith(`.${query}`)) ?? hits.find(({ symbol }) => symbol);
  } catch (error) {
    if (!signal.aborted) fill($("hits"), note(error.message, "error"));
  }
}

/** The address has the query and the symbol in view, so Back and a reload come to the same place. */
export async function open(query = "", symbol = "") {
  document.querySelector('nav a[href^="#search"]').href = location.hash;
  $("query").value = query;
  if (!symbol) $("query").focus();
  if (query !== searched) await search(query);
  if (query === searched && (symbol || best)) await trace(symbol || placeOf(best), { focus: Boolean(symbol) });
}

$("search-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const query = $("query").value.trim().toWellFormed();
  const address = path`#search/${query}`;
  searched = null; // the same words may find something else by now
  if (location.hash === address) open(query);
  else location.hash = address;
});
narrow.addEventListener("change", drawCalls);
