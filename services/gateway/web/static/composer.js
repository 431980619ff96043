// The box that messages are typed in, with its menu of commands and its history.

import { get } from "./api.js";
import { $, fill, h } from "./dom.js";

const [box, menu] = [$("message"), $("menu")];
const typed = [];
let [commands, matches, chosen, recalled] = [null, [], 0, 0];

export function write(text) {
  box.value = text;
  box.focus();
  changed();
}

function changed() {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
  if (box.value.startsWith("/") && !commands) {
    commands = [];
    get("commands").then((reply) => (commands = reply.commands), () => (commands = null)).then(() => commands && changed());
  }
  const begun = /^\/\S*$/.test(box.value) && box.value.toLowerCase();
  const found = begun ? commands.filter(({ name }) => name.startsWith(begun)) : [];
  offer(found, Math.max(0, found.findIndex(({ name }) => name === begun)));
}

function offer(found, at = 0) {
  [matches, chosen] = [found, at];
  const option = (command, number) =>
    h("li", { id: `command-${number}`, role: "option", "aria-selected": String(number === at), onclick: () => complete(command) },
      h("code", `${command.name} ${command.arguments}`), h("span.muted", command.summary));
  fill(menu, found.map(option)).hidden = !found.length;
  box.setAttribute("aria-activedescendant", menu.children[at]?.id ?? "");
  menu.children[at]?.scrollIntoView({ block: "nearest" });
}

const complete = (command) => write(`${command.name} `);

/** Whether the key was for the menu. */
function inMenu({ key, shiftKey }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step) offer(matches, (chosen + step + matches.length) % matches.length);
  else if (key === "Escape") offer([]);
  else if ((key === "Tab" && !shiftKey) || (key === "Enter" && box.value !== matches[chosen].name)) complete(matches[chosen]);
  else return false;
  return true;
}

function inBox({ key, shiftKey, altKey }) {
  const step = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (key === "Enter" && altKey) {
    box.setRangeText("\n", box.selectionStart, box.selectionEnd, "end");
    changed();
  } else if (key === "Enter" && !shiftKey) {
    $("composer").requestSubmit();
  } else if (step && box.value === (typed[recalled] ?? "") && !box.value.includes("\n")) {
    recalled = Math.max(0, Math.min(typed.length, recalled + step));
    write(typed[recalled] ?? "");
    offer([]);
  } else {
    return false;
  }
  return true;
}

/** `send` says whether it took the message. */
export function listen(send) {
  box.addEventListener("input", changed);
  box.addEventListener("keydown", (event) => {
    if (!event.isComposing && ((matches.length && inMenu(event)) || inBox(event))) event.preventDefault();
  });
  $("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = box.value;
    if (text.trim() && send(text)) {
      recalled = typed.push(text);
      write("");
    }
  });
}
