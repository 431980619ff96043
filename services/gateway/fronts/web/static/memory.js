// Rules, facts with their history, recall, forgetting, and the hourglass.

import { call, get, lookUp, path, trouble } from "./api.js";
import { BLOCKS } from "./blocks.js";
import { listSessions } from "./chat.js";
import { $, counted, day, dialog, fill, h, note, percent, redraw, shortened } from "./dom.js";
import { hourglass, nameOf } from "./hourglass.js";
import { table } from "./text.js";

const MOST_FACTS = 300;

async function confirmForgetting({ id }) {
  const shown = ({ blocks }) => blocks.map((block) => BLOCKS[block.type](block));
  async function erase() {
    box.close();
    fill($("recalled"), shown(await call("DELETE", path`memory/${id}`)));
    $("memory-text").focus();
    await Promise.all([refresh(), listSessions()]);
  }
  const box = dialog("Forget this?",
    shown(await call("DELETE", path`memory/${id}?dry_run=true`)),
    h("p", "It is erased from every file, with the replies that were written from it. That cannot be undone."),
    h("button.danger", { onclick: () => erase().catch(trouble) }, "Forget for good"));
}

/** Handles a form's submissions one at a time, so that a double click makes one record. */
function once(work) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    await work(event).catch(trouble);
    isBusy = false;
  };
}

function editRule({ id, text }) {
  const words = h("input", { "aria-label": "The rule", value: text, required: true });
  const save = once(async () => {
    await call("PUT", path`rules/${id}`, { text: words.value }).finally(() => box.close());
    await refresh();
  });
  const box = dialog("Edit the rule", h("form.bar", { onsubmit: save }, words, h("button.primary", "Save")));
  words.focus();
}

function ruleList(rules) {
  const revoke = (rule) => call("DELETE", path`rules/${rule.id}`).then(refresh).catch(trouble);
  const button = (verb, rule, work) => h("button.plain", { "aria-label": `${verb}: ${shortened(rule.text, 80)}`, "data-key": verb + rule.id, onclick: () => work(rule) }, verb);
  const row = (rule) =>
    h("li.bar", h("div", h("p", rule.text), h("p.facts", `since ${day(rule.valid_from)} · ${rule.workspace ? "this workspace" : "everywhere"}`)),
      button("Edit", rule, editRule), button("Revoke", rule, revoke));
  return rules.length > 0 && h("ul.card.list", rules.map(row));
}

export const forget = () => $("recalled").querySelectorAll(".list, .note.quiet").forEach((part) => part.remove());

function entry(memory, about, ended) {
  const label = `Forget: ${shortened(memory.text, 80)}`;
  return h(`li.bar.${ended ? "ended" : ""}`,
    h("div", h("p", shortened(memory.text, 600)), h("p.facts", about.filter(Boolean).join(" · "))),
    h("button.plain", { "aria-label": label, "data-key": memory.id, onclick: () => confirmForgetting(memory).catch(trouble) }, "Forget"));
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
    const about = [held, fact.origin, fact.workspace ? "this workspace" : "everywhere", fact.private && "never sent to a cloud", fact.archived && "faded", fact.disputed && "in doubt"];
    return entry(fact, about, fact.valid_to || fact.archived);
  };
  return [
    h("ul.card.list", [...histories.values()].flat().slice(0, MOST_FACTS).map(described)),
    facts.length > MOST_FACTS && note(`These are ${MOST_FACTS} of ${facts.length.toLocaleString()}. Recall finds the others.`),
  ];
}

export async function refresh() {
  const routes = ["memory", `memory/facts?history=${$("history").checked}`, "memory/hourglass", "rules"];
  const [status, { facts }, graph, { rules }] = await Promise.all(routes.map(get));
  const sizes = ["record", "fact", "concept", "lesson"].map((noun) => counted(status[`${noun}s`], noun));
  fill($("memory-size"), [...sizes, counted(status.skills.length, "skill")].join(" · "));
  redraw($("memory-problems"), status.problems, (problems) => problems.map((text) => note(text, "warning")));
  redraw($("rules"), rules, ruleList);
  redraw($("facts"), facts.filter(({ id }) => !rules.some((rule) => rule.id === id)), factList);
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
const submit = once(async ({ submitter }) => {
  fill($("recalled"), h("p.busy", "Working"));
  fill($("recalled"), await (submitter === $("remember") ? remember : recall)($("memory-text").value).catch((error) => note(error.message, "error")));
});
$("memory-form").addEventListener("submit", submit);
// Enter remembers a statement. A question, or a word or two, is looked up.
$("memory-text").addEventListener("keydown", (event) => {
  const text = event.target.value.trim();
  if (event.key !== "Enter" || event.isComposing || /[?？]$/.test(text) || text.split(/\s+/).length < 3) return;
  event.preventDefault();
  $("memory-form").requestSubmit($("remember"));
});
$("rule-form").addEventListener("submit", once(async () => {
  await call("POST", "rules", { text: $("rule-text").value });
  $("rule-text").value = "";
  await refresh();
}));
