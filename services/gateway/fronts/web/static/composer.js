// The box that messages are typed in, with its menu of completions, its history and its pasted pictures.

import { call, trouble } from "./api.js";
import { $, fill, h } from "./dom.js";

const [box, menu] = [$("message"), $("menu")];
const NO_OFFERS = { text: null, replaces: "", options: [] };
const typed = [];
let [offers, chosen, recalled, pictures] = [NO_OFFERS, -1, 0, []];

const beforeCursor = () => box.value.slice(0, box.selectionStart);

function fit() {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

export function write(text) {
  box.value = text;
  box.focus();
  fit();
  offer(NO_OFFERS);
}

async function changed() {
  fit();
  const text = beforeCursor();
  if (!/^\/[^\n]{0,500}$|@("[^"\n]*|\S*)$/.test(text.slice(-600))) return offer(NO_OFFERS);
  const { replaces, options } = await call("POST", "completions", { text: text.slice(-600) }).catch(() => NO_OFFERS);
  if (text !== beforeCursor()) return;
  const isWhole = options.length === 1 && options[0].value === replaces;
  // Enter takes a command's name, but sends a line whose argument or mention has not been picked.
  offer(isWhole ? NO_OFFERS : { text, replaces, options }, replaces === text ? 0 : -1);
}

function offer(found, at = -1) {
  [offers, chosen] = [found, at];
  const option = ({ value, label, detail }, number) =>
    h("li", { id: `offer-${number}`, role: "option", "aria-selected": String(number === at), onclick: () => complete(value) },
      h("code", label || value), h("span.muted", detail));
  fill(menu, found.options.map(option)).hidden = !found.options.length;
  box.setAttribute("aria-activedescendant", menu.children[at]?.id ?? "");
  menu.children[at]?.scrollIntoView({ block: "nearest" });
}

function complete(value) {
  const end = offers.text.length;
  box.setRangeText(value + (value.endsWith("/") ? "" : " "), end - offers.replaces.length, end, "end");
  box.focus();
  offer(NO_OFFERS);
  changed();
}

/** Whether the key was for the menu. */
function inMenu({ key, shiftKey }) {
  const { options, replaces } = offers;
  if (key === "ArrowDown") offer(offers, (chosen + 1) % options.length);
  else if (key === "ArrowUp") offer(offers, (chosen > 0 ? chosen : options.length) - 1);
  else if (key === "Escape") offer(NO_OFFERS);
  else if (key === "Tab" && !shiftKey) complete(options[Math.max(chosen, 0)].value);
  else if (key === "Enter" && chosen >= 0 && options[chosen].value !== replaces) complete(options[chosen].value);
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
  } else {
    return false;
  }
  return true;
}

function attach(found) {
  pictures = found;
  const drop = (picture) => attach(pictures.filter((other) => other !== picture));
  const chip = (picture) => h("button.source", { type: "button", "aria-label": `Remove ${picture.name}`, onclick: () => drop(picture) }, `${picture.name} ✕`);
  fill($("pictures"), pictures.map(chip));
  box.focus();
}

export function forget() {
  typed.length = recalled = 0;
}

/** Messages that were not sent come back, ahead of what has been typed since. */
export function putBack(messages) {
  write([...messages.map(({ text }) => text), box.value].filter(Boolean).join("\n"));
  attach([...messages.flatMap((message) => message.pictures), ...pictures]);
}

function takePictures(event) {
  for (const file of (event.clipboardData ?? event.dataTransfer).files) {
    if (!file.type.startsWith("image/")) continue;
    event.preventDefault();
    const reader = new FileReader();
    reader.onload = () => attach([...pictures, { name: file.name, data: reader.result.split(",")[1] }]);
    reader.onerror = () => trouble(reader.error);
    reader.readAsDataURL(file);
  }
}

/** `send` gets the text and the pictures. */
export function listen(send) {
  box.addEventListener("input", changed);
  box.addEventListener("paste", takePictures);
  box.addEventListener("drop", takePictures);
  box.addEventListener("keydown", (event) => {
    const hasMenu = offers.options.length && offers.text === beforeCursor();
    if (!event.isComposing && ((hasMenu && inMenu(event)) || inBox(event))) event.preventDefault();
  });
  $("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = box.value;
    if (text.trim()) {
      send(text, pictures);
      recalled = typed.push(text);
      attach([]);
      write("");
    }
  });
}
