// The tools by trunk: a switch and a form for each, and the receipts of every call in this workspace.

import { call, get, path, trouble } from "./api.js";
import { changes, observed, outcome, route, runTool, trunk } from "./blocks.js";
import { $, dialog, fill, h, note, redraw, when } from "./dom.js";

const TRUNKS = { LOOK: "These only read", DO: "These change things, and ask first", SPEAK: "These talk to you" };
const MANY_LINES = /content|code|text|patch|old|new|sql/;
const outputs = new Map(); // of the calls made here, by id; the audit log keeps only their hashes
let tools = [];

function field(name, shape, required) {
  const choices = shape.enum ?? (shape.type === "boolean" && [true, false]);
  const common = { name, required, placeholder: shape.default ?? { array: "One to a line, or JSON", object: "JSON" }[shape.type], spellcheck: "false" };
  const isLong = MANY_LINES.test(name) || ["array", "object"].includes(shape.type);
  const input = choices
    ? h("select", { name, required }, h("option"), choices.map((choice) => h("option", String(choice))))
    : h(isLong ? "textarea" : "input", common);
  return h("label.field", h("span", h("code", name), !required && h("span.muted", " optional")), input, shape.description && h("small", shape.description));
}

function valueOf(text, shape) {
  if (shape.type === "string") return text;
  try {
    const parsed = JSON.parse(text);
    if (shape.type !== "array" || Array.isArray(parsed)) return parsed;
  } catch {
    // The tool will say what it wanted.
  }
  return shape.type === "array" ? text.split("\n").filter(Boolean) : text;
}

function openForm({ name, description, schema: { properties, required } }) {
  const [result, stop] = [h("div", { "aria-live": "polite" }), new AbortController()];
  const button = h("button.primary", "Run");
  async function run(event) {
    event.preventDefault();
    // An empty text may be meant, as the `new` of an edit that deletes.
    const filled = [...new FormData(event.target)].filter(([key, text]) => text || required.includes(key));
    const [empty] = filled.find(([key, text]) => !text && (properties[key].type !== "string" || properties[key].minLength)) ?? [];
    if (empty) {
      fill(result, note(`Fill in ${empty}.`, "error"));
      return event.target.elements[empty].focus();
    }
    const given = Object.fromEntries(filled.map(([key, text]) => [key, valueOf(text, properties[key])]));
    button.disabled = true;
    fill(result, h("p.busy", "Running"));
    try {
      const finished = await runTool(name, given, result, stop.signal);
      outputs.set(finished.receipt.id, finished);
      fill(result, receiptCard(finished));
    } catch (error) {
      fill(result, note(error.message, "error"));
    }
    button.disabled = false;
    button.focus();
  }
  const fields = Object.entries(properties).map(([key, shape]) => field(key, shape, required.includes(key)));
  const box = dialog(name, h("p.muted", description), h("form", { onsubmit: run, novalidate: true }, h("div.arguments", fields), button), result);
  box.querySelector("form :is(input, textarea, select, button)").focus();
  box.addEventListener("close", () => stop.abort());
}

function receiptCard(finished) {
  const { tool, trunk: limb } = finished.receipt;
  return h("div.card.padded", h("div.bar", h("span.route", limb && route({ nodes: ["SELF", limb, `tool:${tool}`] })), outcome(finished.receipt)), observed(finished));
}

function row(tool) {
  const flip = ({ target }) => call("PUT", path`tools/${tool.name}`, { enabled: target.checked }).then(refresh, (error) => {
    target.checked = tool.enabled;
    trouble(error);
  });
  const marks = [tool.core && "core", tool.network && "network"].map((mark) => mark && h("span.tag", mark));
  return h(`li.bar.${tool.unavailable ? "off" : ""}`,
    h("input", { type: "checkbox", role: "switch", checked: tool.enabled, "aria-label": tool.name, "data-key": tool.name, onchange: flip }),
    h("div", h("p", h("strong.mono", tool.name), marks), h("p.muted", (tool.enabled && tool.unavailable) || tool.description)),
    h("button", { disabled: Boolean(tool.unavailable), "aria-label": `Run ${tool.name}`, onclick: () => openForm(tool) }, "Run"));
}

function drawTools() {
  const wanted = $("tool-filter").value.trim().toLowerCase();
  const shown = tools.filter(({ name, description }) => `${name} ${description}`.toLowerCase().includes(wanted));
  const group = ([name, meaning]) => {
    const own = shown.filter((tool) => tool.trunk === name);
    return own.length > 0 && [h("h2.row", trunk(name), meaning), h("ul.card.list", own.map(row))];
  };
  redraw($("trunks"), shown, () => (shown.length ? Object.entries(TRUNKS).map(group) : note("No tool matches.")));
}

function receiptRow(receipt) {
  const limb = tools.find(({ name }) => name === receipt.tool)?.trunk;
  const kept = outputs.get(receipt.id);
  const facts = [when(receipt.time), receipt.sandbox, changes(receipt)].filter(Boolean).join(" · ");
  return h("li",
    h("div.bar", h("p.row", limb && trunk(limb), h("strong.mono", receipt.tool ?? "unknown")),
      kept && h("button.plain", { "data-key": receipt.id, onclick: () => dialog(receipt.tool, receiptCard(kept)) }, "Output"), outcome(receipt)),
    receipt.about && h("p.mono.clipped", { title: receipt.about }, receipt.about),
    h("p.facts", facts));
}

export const forget = () => outputs.clear();

export async function refresh() {
  const [listed, { receipts }] = await Promise.all(["tools", "receipts"].map(get));
  tools = listed.tools;
  drawTools();
  redraw($("receipts"), [receipts, tools.length, outputs.size], () =>
    receipts.length ? h("ul.card.list", receipts.map(receiptRow)) : h("p.card.padded.muted", "No tool has run in this workspace yet."));
}

$("tool-filter").addEventListener("input", drawTools);
