// One message and its reply, drawn as the events come.

import { BLOCKS, meter, observed, outcome, question, route, showDownload, source, trunk } from "./blocks.js";
import { $, counted, fill, h, note, percent } from "./dom.js";
import { code, markdown } from "./text.js";

const STATES = { understanding: "Searching", planning: "Planning", executing: "Working", verifying: "Checking", waiting: "Waiting for you" };
const ENDINGS = { stopped: "This turn was stopped.", failed: "This turn failed.", abandoned: "This turn was abandoned." };
const STAGES = { words: "Indexing", graph: "Linking", vectors: "Embedding" };

/** A tool call. Its `data-action` finds it again when memory tells its route. */
function action(tool, trunkName, summary, state) {
  const way = trunkName && h("span.route", { "aria-label": "Route" }, route({ nodes: ["SELF", trunkName, `tool:${tool}`] }));
  return h("details.action", { "data-action": `${tool} ${summary}`.trim() },
    h("summary", trunkName && trunk(trunkName), h("strong", tool), h("span.subject", summary), state, way));
}

function figures({ model, stats }) {
  if (!stats.prompt_tokens) return `Answered without the model in ${stats.total_s.toFixed(2)} s`;
  const written = `${counted(stats.output_tokens, "token")} in ${stats.total_s.toFixed(1)} s`;
  return [model, written, stats.cost != null && `$${stats.cost.toFixed(4)}`].filter(Boolean).join(" · ");
}

export class Turn {
  #reply = h("div.reply");
  #doing = h("div.doing");
  #writing = null; // the text or the thinking that is coming in
  #running = null;
  #printed = h("pre.printed"); // the last lines of the command that runs
  #evidence = h("div.evidence"); // the sources' lines, under the reply until it quotes them itself

  constructor(text) {
    this.element = h("article.turn", h("p.said", text), this.#reply, this.#doing, this.#evidence);
  }

  /** A saved turn. `trunks` has each tool's. */
  replay({ steps, answer, complete, ending, steered }, trunks) {
    for (const text of steered) this.#add(h("p.said", text));
    for (const step of steps) {
      const [, tool, summary, result] = step.match(/^(\S+) (.*): (ok)$/s) ?? step.match(/^(\S+) (.*?): (.*)$/s) ?? ["", step, "", ""];
      const ok = result === "ok";
      const card = action(tool, trunks[tool], summary, h(`span.outcome.${ok ? "good" : "bad"}`, ok ? "done" : "not done"));
      card.append(ok ? h("p.facts", "A saved conversation keeps no output.") : note(result, "error"));
      this.#add(card);
    }
    this.#add(markdown(answer));
    if (!complete) this.#add(note(ENDINGS[ending] ?? "This turn was cut short."));
    return this;
  }

  begin(attached) {
    if (attached.length) this.#add(note(`Attached ${attached.join(", ")}.`));
    this.element.ariaBusy = "true"; // or a screen reader would read each redrawn word
    this.#busy("Working");
  }

  take(event) {
    if (event.type in BLOCKS) return this.#add(BLOCKS[event.type](event));
    if (event.evidence || event.type === "ToolStarted") this.#evidence.remove();
    switch (event.type) {
      case "Text":
      case "Thinking":
        return this.#write(event.type, event.text);
      case "Notice":
        return this.#add(note(event.text, "warning"));
      case "Waiting":
        return this.#add(note(`${event.reason}. Trying again in ${Math.ceil(event.seconds)} s.`, "warning"));
      case "Routed":
        return this.#add(note(`Using ${event.model}: ${event.reason}.`));
      case "Sources":
        fill(this.#evidence, event.sources.map((one) => h("div", source(one), code(one.text, one.path))));
        return event.sources.length && this.#add(h("div.row.sources", h("span.muted", "Sources"), event.sources.map(source)));
      case "Planned":
        return this.#add(h("div.plan", h("h3", "Plan"), h("ol", event.steps.map((step) => h("li", step)))));
      case "RoleStarted":
        return this.#add(h("p.role", h("span.tag", event.role), `${event.task} (${event.model})`));
      case "RoleFinished":
        return this.#add(h("details.thinking", h("summary", `The ${event.role} ${event.ok ? "is done" : "did not finish"}`), markdown(event.report)));
      case "Evaluation":
        return event.critique.length && this.#add(note(`Scored ${percent(event.score)}. ${event.critique.join(" ")}`));
      case "ToolStarted":
        this.#busy(`Running ${event.tool}`);
        this.#running = action(event.tool, event.trunk, event.summary, h("span.outcome", "running"));
        return this.#add(this.#running);
      case "ToolFinished":
        return this.#endAction(event);
      case "Printed":
        return fill(this.#printed, event.lines.join("\n")).isConnected || this.#add(this.#printed);
      case "Steered":
        return this.#add(h("p.said", event.text));
      case "Question":
        return this.#ask(event);
      case "StateChanged":
        return event.state in STATES && this.#busy(STATES[event.state]);
      case "Progress":
        return this.#busy(event.text);
      case "Loading":
        return this.#busy(`Loading ${event.model}`);
      case "Reading":
        return this.#measured("Reading", event, "tokens");
      case "IndexProgress":
        return this.#measured(STAGES[event.stage], event, "");
      case "Download":
        return showDownload(this.#doing, event);
      case "Finished":
        return this.#add(h("p.facts", figures(event)));
    }
  }

  /** However it ended, nothing is left looking as if it still ran. */
  end(error) {
    this.element.ariaBusy = "false";
    this.#flush();
    this.#doing.remove();
    this.#evidence.remove();
    this.#reply.querySelector(".question")?.remove();
    if (this.#running) fill(this.#running.querySelector(".outcome"), "stopped");
    if (error) this.#add(error.name === "AbortError" ? note("Stopped.") : note(error.message, "error"));
  }

  #add(element) {
    this.#flush();
    this.#writing = null;
    if (element.matches(".code")) this.#printed.remove(); // a `!command` has ended, and this is all of its output
    this.#reply.append(element);
  }

  #busy(text) {
    if (this.#doing.textContent !== text) fill(this.#doing, h("span.busy", text));
  }

  #measured(label, { done, total }, unit) {
    fill(this.#doing, meter(label, total ? done / total : null, `${done.toLocaleString()} of ${total.toLocaleString()} ${unit}`));
  }

  #write(kind, text) {
    if (this.#writing?.kind !== kind) {
      const place = h("div");
      this.#add(kind === "Text" ? place : h("details.thinking", h("summary", "Thinking"), place));
      this.#writing = { kind, place, text: "", stale: false };
    }
    this.#busy(kind === "Text" ? "Writing" : "Thinking");
    if (!this.#writing.stale) requestAnimationFrame(() => this.#flush());
    Object.assign(this.#writing, { text: this.#writing.text + text, stale: true });
  }

  #flush() {
    if (!this.#writing?.stale) return;
    fill(this.#writing.place, markdown(this.#writing.text));
    this.#writing.stale = false;
  }

  #endAction(event) {
    const { receipt, summary } = event;
    const card = action(receipt.tool, receipt.trunk, summary, outcome(receipt));
    card.append(fill(h("div"), observed(event)));
    card.open = Boolean(event.diff || receipt.reason || receipt.notices.length || (!receipt.ok && receipt.code !== "declined"));
    if (this.#running) this.#running.replaceWith(card);
    else this.#add(card);
    if (card.open) this.#printed.remove();
    else card.addEventListener("toggle", this.#printed.remove.bind(this.#printed));
    this.#running = null;
    this.#printed = h("pre.printed");
  }

  #ask(event) {
    this.#reply.querySelector(".question")?.remove();
    const card = question(event, () => $("message").focus());
    this.#add(card);
    this.#busy(STATES.waiting);
    if (!$("message").value) card.focus();
  }
}
