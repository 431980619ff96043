// Building the page. Text only ever becomes text nodes: nothing here or elsewhere parses HTML.

// Control characters and direction marks could disguise code.
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

export const $ = (id) => document.getElementById(id);

function visible(text) {
  const spelled = (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return String(text).replaceAll("\r\n", "\n").replace(CONTROLS, spelled);
}

/** Replaces the children of `element`. Lists are flattened, and false, null and "" are left out. */
export function fill(element, ...children) {
  const made = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) made.append(child instanceof Node ? child : visible(child));
  }
  element.replaceChildren(made);
  return element;
}

function build(create, selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("p.note", {title: "a", onclick() {}}, "text", child)`; the attributes are optional. */
export const h = (...parts) => build((tag) => document.createElement(tag), ...parts);
export const svg = (...parts) => build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), ...parts);

const drawn = new WeakMap();

/** Draws only if `data` has changed, and keeps the focus on the control with the same `data-key`. */
export function redraw(element, data, draw) {
  const state = JSON.stringify(data);
  if (drawn.get(element) === state) return;
  drawn.set(element, state);
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, draw(data));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

export function dialog(title, ...content) {
  const close = h("button.plain", { onclick: () => box.close() }, "Close");
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, h("div.bar", h("h2", title), close), content);
  document.body.append(box);
  box.showModal();
  return box;
}

export const note = (text, tone = "quiet") => h(`p.note.${tone}`, text);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${(share * 100).toFixed(share > 0 && share < 0.01 ? 1 : 0)}%`;
export const size = (bytes) => (bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${Math.round(bytes / 1e6)} MB`);
export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
export const day = (time) => new Date(time).toLocaleDateString("sv"); // the year first, as the terminal has it

export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { month: "short", day: "numeric" });
}
