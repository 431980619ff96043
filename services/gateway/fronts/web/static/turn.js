// One message and its reply, drawn as the events come.

import { BLOCKS, diff, meter, observed, outcome, question, route, showDownload, source, trunk } from "./blocks.js";
import { $, counted, fill, h, note, percent } from "./dom.js";
import { code, element, prose } from "./text.js";

const ENDINGS = { stopped: "This turn was stopped.", failed: "This turn failed.", abandoned: "This turn was abandoned." };

/** A tool call. Its `data-action` finds it again when memory tells its route. */
function action(tool, trunkName, summary, state) {
  const way = trunkName && h("span.route", { "aria-label": "Route" }, route({ nodes: ["SELF", trunkName, `tool:${tool}`] }));
  return h("details.action", { "data-action": `${tool} ${summary}`.trim() },
    h("summary", trunkName && trunk(trunkName), h("strong", tool), h("span.subject", summary), state, way));
}

const sourceRow = (sources) => h("div.row.sources", h("span.muted", "Sources"), sources.map(source));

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
  replay({ steps, elements, complete, ending, steered, sources, rows, undone }, trunks) {
    if (sources.length) this.#add(sourceRow(sources));
    for (const text of steered) this.#add(h("p.said", text));
    for (const [number, step] of steps.entries()) {
      const [, tool, summary, result] = step.match(/^(\S+) (.*): (ok)$/s) ?? step.match(/^(\S+) (.*?): (.*)$/s) ?? ["", step, "", ""];
      const ok = result === "ok";
      const isUndone = undone && number in rows;
      const state = isUndone ? h("span.outcome", "undone") : h(`span.outcome.${ok ? "good" : "bad"}`, ok ? "done" : "not done");
      const card = action(tool, trunks[tool], summary, state);
      card.append(number in rows ? diff(rows[number]) : ok ? h("p.facts", "A saved conversation keeps no output.") : note(result, "error"));
      card.open = number in rows && !isUndone;
      this.#add(card);
    }
    this.#add(prose(elements));
    if (undone) this.#add(note("The changes of this turn were undone.", "warning"));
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
    if (event.note) return this.#add(BLOCKS.Note(event.note));
    if (event.doing) return event.doing.share == null ? this.#busy(event.doing.label) : fill(this.#doing, meter(event.doing.label, event.doing.share, event.doing.detail));
    if (event.evidence || event.type === "ToolStarted") this.#evidence.remove();
    switch (event.type) {
      case "Text":
      case "Thinking":
        return this.#write(event);
      case "Sources":
        fill(this.#evidence, event.sources.map((one) => h("div", source(one), code(one.text, one.path))));
        return event.sources.length && this.#add(sourceRow(event.sources));
      case "Planned":
        return this.#add(h("div.plan", h("h3", "Plan"), h("ol", event.steps.map((step) => h("li", step)))));
      case "RoleFinished":
        return this.#add(h("details.thinking", h("summary", event.said), prose(event.elements)));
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
      case "Progress":
        return this.#busy(event.text);
      case "Download":
        return showDownload(this.#doing, event);
      case "Finished":
        return this.#add(h("p.facts", figures(event)));
    }
  }

  /** However it ended, nothing is left looking as if it still ran. */
  end(error) {
    this.element.ariaBusy = "false";
    this.#doing.remove();
    this.#evidence.remove();
    const asked = this.#reply.querySelector(".question");
    if (asked?.contains(document.activeElement)) $("message").focus();
    asked?.remove();
    if (this.#running) fill(this.#running.querySelector(".outcome"), "stopped");
    if (error) this.#add(error.name === "AbortError" ? note("Stopped.") : note(error.message, "error"));
  }

  #add(part) {
    this.#writing = null;
    if (part.matches(".code")) this.#printed.remove(); // a `!command` has ended, and this is all of its output
    this.#reply.append(part);
  }

  #busy(text) {
    if (this.#doing.textContent !== text) fill(this.#doing, h("span.busy", text));
  }

  #write({ type: kind, text, prose: drawn }) {
    if (drawn?.starts || !this.#writing) {
      const place = h("div.prose");
      this.#add(kind === "Text" ? place : h("details.thinking", h("summary", "Thinking"), place));
      this.#writing = { place, open: [] };
    }
    this.#busy(kind === "Text" ? "Writing" : "Thinking");
    const { place, open } = this.#writing;
    // In a long block, the server draws only at the end of a line.
    if (!drawn) return (open.at(-1)?.querySelector("pre code") ?? open.at(-1))?.append(...h("span", text).childNodes);
    for (const part of open) part.remove();
    this.#writing.open = drawn.open.map(element);
    place.append(...drawn.settled.map(element), ...this.#writing.open);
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
    this.#busy("Waiting for you");
    if (!$("message").value) card.focus();
  }
}
