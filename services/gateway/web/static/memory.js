// Facts with their history, recall, forgetting, and the hourglass.

import { call, get, lookUp, path, trouble } from "./api.js";
import { listSessions } from "./chat.js";
import { $, counted, day, dialog, fill, h, note, percent, redraw, shortened } from "./dom.js";
import { hourglass, nameOf } from "./hourglass.js";
import { table } from "./text.js";

const MOST_FACTS = 300;

function confirmForgetting({ id, text }) {
  async function erase() {
    box.close();
    const erased = await call("DELETE", path`memory/${id}`);
    const done = note(`Erased ${counted(erased.records, "record")} and ${counted(erased.facts, "fact")}.`);
    fill($("recalled"), done, erased.notices.map((notice) => note(notice, "warning")));
    $("memory-text").focus();
    await Promise.all([refresh(), listSessions()]);
  }
  const box = dialog("Forget this?",
    h("blockquote", shortened(text, 600)),
    h("p", "It is erased from every file, with all that was derived from it. That cannot be undone."),
    h("button.danger", { onclick: () => erase().catch(trouble) }, "Forget for good"));
}

function entry(memory, about, ended) {
  const label = `Forget: ${shortened(memory.text, 80)}`;
  return h(`li.bar.${ended ? "ended" : ""}`,
    h("div", h("p", shortened(memory.text, 600)), h("p.facts", about.filter(Boolean).join(" · "))),
    h("button.plain", { "aria-label": label, "data-key": memory.id, onclick: () => confirmForgetting(memory) }, "Forget"));
}

function factList(facts) {
  if (!facts.length) return h("p.card.padded.muted", "No facts yet. Hearth learns them from what you tell it.");
  // Each key's values stay together, the newest first, so that a fact's history reads downwards.
  const histories = new Map();
  for (const fact of facts.toReversed().sort((a, b) => Boolean(a.valid_to) - Boolean(b.valid_to))) {
    const key = JSON.stringify([fact.subject, fact.key || fact.id]);
    histories.set(key, [...(histories.get(key) ?? []), fact]);
  }
  const described = (fact) => {
    const held = fact.valid_to ? `${day(fact.valid_from)} to ${day(fact.valid_to)}` : `since ${day(fact.valid_from)}`;
    const about = [held, fact.origin, fact.workspace ? "this workspace" : "everywhere", fact.private && "never sent to a cloud", fact.archived && "faded"];
    return entry(fact, about, fact.valid_to || fact.archived);
  };
  return [
    h("ul.card.list", [...histories.values()].flat().slice(0, MOST_FACTS).map(described)),
    facts.length > MOST_FACTS && note(`These are ${MOST_FACTS} of ${facts.length.toLocaleString()}. Recall finds the others.`),
  ];
}

export async function refresh() {
  const routes = ["memory", `memory/facts?history=${$("history").checked}`, "memory/hourglass"];
  const [status, { facts }, graph] = await Promise.all(routes.map(get));
  const sizes = ["record", "fact", "concept", "lesson"].map((noun) => counted(status[`${noun}s`], noun));
  fill($("memory-size"), [...sizes, counted(status.skills.length, "skill")].join(" · "));
  redraw($("memory-problems"), status.problems, (problems) => problems.map((text) => note(text, "warning")));
  redraw($("facts"), facts, factList);
  redraw($("hourglass"), graph, hourglass);
  const rows = graph.links.map((link) => [nameOf(link.source, graph.names), nameOf(link.target, graph.names), percent(link.weight), link.penalty.toFixed(2)]);
  redraw($("weights"), rows, () => table(rows, ["From", "To", "Weight", "Penalty"]));
}

async function remember(text) {
  const { facts = [], replaces = [], redacted } = await lookUp("remember", { text });
  if ($("memory-text").value === text) $("memory-text").value = "";
  await refresh();
  return [
    note(["Remembered.", ...facts].join(" ")),
    replaces.map((old) => note(`No longer true: ${old}`)),
    redacted && note("A secret in it was left out.", "warning"),
  ];
}

async function recall(query) {
  const { hits, facts = [], notices = [] } = await lookUp("recall", { query, k: 8 });
  const found = [
    ...facts.map((fact) => entry(fact, ["fact", `since ${day(fact.valid_from)}`])),
    ...hits.map((hit) => entry(hit, [hit.speaker, day(hit.time), hit.outdated && "no longer true"], hit.outdated)),
  ];
  return [notices.map((text) => note(text, "warning")), found.length ? h("ul.card.list", found) : note("Nothing is recalled for that.")];
}

$("history").addEventListener("change", () => refresh().catch(trouble));
$("memory-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const work = event.submitter === $("remember") ? remember : recall;
  fill($("recalled"), h("p.busy", "Working"));
  fill($("recalled"), await work($("memory-text").value).catch((error) => note(error.message, "error")));
});
