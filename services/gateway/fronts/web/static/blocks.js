// What commands, tools and downloads show, wherever they are run from.

import { call, path, stream } from "./api.js";
import { dialog, fill, h, note, percent, size } from "./dom.js";
import { code, linked, prose, table } from "./text.js";

const LINES_AROUND = 3;

export function diff(rows) {
  const line = (row) => h(`div.${row.kind}`, h("span.numbers", { "aria-hidden": "true" }, row.line), h("span", row.text));
  return h("div.diff", h("div", rows.map(line)));
}

export const BLOCKS = {
  Note: (block) => note(block.text, block.tone),
  Line: (block) => h("p.line", linked(block.text)),
  Heading: (block) => h("h3", block.text),
  Markdown: (block) => prose(block.elements),
  Code: (block) => code(block.text, block.path),
  Diff: (block) => diff(block.diff),
  Table: (block) => table(block.rows, block.heading, linked),
  Gauge: (block) => meter(block.label, block.share, block.detail),
};

export function meter(label, share, detail) {
  return h("div.meter", h("span", label), h("span.muted", detail), h("progress", { value: share, "aria-label": label }));
}

/** Shows a download's meter in `place`, beside that of any other which is under way. */
export function showDownload(place, { model, stage, done, total, seconds_left: left }) {
  const amount = left != null ? `about ${Math.max(1, Math.round(left / 60))} min left` : total ? `${size(done)} of ${size(total)}` : "";
  const shown = meter(`${stage} ${model}`, total ? done / total : null, amount);
  shown.dataset.model = model;
  const others = [...place.children].filter((child) => child.dataset.model && child.dataset.model !== model);
  place.replaceChildren(...[...others, shown].sort((a, b) => a.dataset.model.localeCompare(b.dataset.model)));
}

export const trunk = (name) => h(`span.trunk.${name}`, name);

/** The way from SELF to a tool, with the weight of each step where one has been learned. */
export function route({ nodes, weights = [] }, names = {}) {
  const named = (node) => (node.includes(":") ? h("span", names[node] ?? node.slice(node.indexOf(":") + 1)) : trunk(node));
  const step = (weight) => h("span.step", weight == null ? "→" : `${percent(weight)} →`);
  return nodes.map((node, at) => [at > 0 && step(weights[at - 1]), named(node)]);
}

export function outcome({ result, code: why, exit_status: status, job }) {
  if (job != null && result !== "failure") return h("span.outcome.good", `job ${job}`);
  if (why === "declined") return h("span.outcome", "not approved");
  const failed = result === "failure";
  return h(`span.outcome.${failed ? "bad" : "good"}`, status == null ? (failed ? why : "done") : `exit ${status}`);
}

export const changes = (receipt) => receipt.changes.slice(0, 20).map((change) => `${change.kind} ${change.path}`).join(", ");

/** The inside of a ToolFinished event. */
export function observed({ receipt, diff: rows, printed = !rows && receipt.output }) {
  const hashed = receipt.changes.slice(0, 3).map(({ path: file, after }) => after && `${file} is now ${after.slice(0, 8)}`);
  const facts = [`${receipt.seconds.toFixed(2)} s`, receipt.sandbox && `sandbox: ${receipt.sandbox}`, !rows && changes(receipt), ...hashed];
  return [
    printed && code(printed),
    rows && diff(rows),
    receipt.reason && note(`You said: ${receipt.reason}`),
    receipt.error && receipt.code !== "declined" && note(receipt.error, "error"),
    receipt.ok && receipt.hint && note(receipt.hint),
    receipt.notices.map((text) => note(text, "warning")),
    h("p.facts", facts.filter(Boolean).join(" · ")),
  ];
}

/** No button takes the focus by itself, so that what is being typed cannot approve anything. */
export function question(asked, onAnswered) {
  async function answer(given) {
    card.disabled = true;
    try {
      await call("POST", path`questions/${asked.id}`, given);
      if (card.isConnected) onAnswered(); // or the next question has come first, and has the focus
      card.remove();
    } catch (error) {
      card.disabled = false;
      card.append(note(error.message, "error"));
    }
  }
  const button = (choice) =>
    h(choice.value === "once" ? "button.primary" : "button", { type: "button", onclick: () => answer({ answer: choice.value }) },
      h("span", choice.label), choice.detail && h("small", choice.detail));
  function refuse(event) {
    event.preventDefault();
    const typed = words.value.trim().toLowerCase();
    const at = asked.choices.findIndex(({ label }) => [label, label[0]].some((key) => key.toLowerCase() === typed));
    if (at >= 0) card.querySelectorAll("button")[at].focus(); // "y" is no reason, and takes a second Enter
    else if (typed) answer({ answer: "no", reason: words.value });
  }
  const words = h("input", { "aria-label": `Or ${asked.invitation}`, placeholder: `Or ${asked.invitation}`, autocomplete: "off" });
  // Typing at the question itself goes into its field.
  const onkeydown = (event) => event.target === card && event.key.length === 1 && !event.ctrlKey && !event.metaKey && words.focus();
  const card = h(`fieldset.question.${asked.kind}`, { tabindex: -1, "aria-label": asked.title, onkeydown },
    h("h3", asked.title),
    asked.diff.length ? diff(asked.diff) : asked.detail && code(asked.detail),
    h("div.row", asked.choices.map(button)),
    asked.invitation && h("form", { onsubmit: refuse }, words));
  return card;
}

/** Runs a tool with its questions in `place`, and gives its ToolFinished event. */
export async function runTool(name, given, place, signal) {
  let finished;
  await stream(path`tools/${name}/run`, { arguments: given }, signal, (event) => {
    if (event.type === "Question") fill(place, question(event, () => {})).firstChild.focus();
    else finished = event;
  });
  return finished;
}

const span = (file, start, end) => `${file}:${start}${end > start ? `-${end}` : ""}`;

/** Through the tool, so that the rules for paths and secrets hold. */
async function showFile(file, start, end) {
  const [place, stop] = [h("div", note("Reading…")), new AbortController()];
  dialog(span(file, start, end), place).addEventListener("close", () => stop.abort());
  const first = Math.max(1, start - LINES_AROUND);
  try {
    const { receipt } = await runTool("read_file", { path: file, start: first, end: end + LINES_AROUND }, place, stop.signal);
    fill(place, receipt.ok ? code(receipt.output.replace(/^\d+\t/gm, ""), file, first) : note(receipt.error, "error"));
  } catch (error) {
    fill(place, note(error.message, "error"));
  }
}

document.addEventListener("click", ({ target }) => {
  const [, file, start, end = start] = target.closest("button.place")?.textContent.match(/^(.+):(\d+)(?:-(\d+))?$/) ?? [];
  if (file) showFile(file, Number(start), Number(end));
});

export function source({ path: file, start, end }) {
  return h("button.source", { type: "button", onclick: () => showFile(file, start, end) }, span(file, start, end));
}
