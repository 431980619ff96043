// The chat and the list of conversations. The address names the conversation, so a reload comes back to it.

import { call, get, path, stream, trouble } from "./api.js";
import { route } from "./blocks.js";
import * as composer from "./composer.js";
import { $, dialog, fill, h, percent, redraw, when } from "./dom.js";
import { overview, refreshOverview } from "./overview.js";
import { Turn } from "./turn.js";

const STARTERS = { "What does this project do?": "What does this project do?", "Show my changes": "/diff", "Find dead code": "/entropy", "List the commands": "/help" };
const NEAR_THE_END = 60; // pixels
const [log, scroller] = [$("log"), $("scroller")];
let session = null;
let running = null; // the AbortController of the message in progress
let visits = 0; // what was asked for during an earlier one is dropped
let following = true;
let queued = []; // the messages that were sent meanwhile, until the turn takes them or ends
let isStale = false; // whether something was forgotten while the message was in progress
let isNamed = false; // whether the server has said which conversation is at work

function settle(name) {
  session = name;
  const address = name ? path`#chat/${name}` : "#chat";
  document.querySelector("nav a").href = address;
  if (!$("chat").hidden) history.replaceState(null, "", address);
}

function setRunning(controller) {
  running = controller;
  const hadFocus = [$("stop"), $("send")].includes(document.activeElement);
  $("stop").hidden = !controller;
  if (hadFocus) $("message").focus();
}

/** Turns to a saved conversation, or with null to a new one. */
async function turnTo(name) {
  const visit = ++visits;
  running?.abort();
  if (session && session !== name) call("DELETE", path`sessions/${session}/jobs`).catch(trouble);
  settle(name);
  fill(log);
  fill($("context"));
  following = true;
  if (name) await replay(name, visit);
  await listSessions();
}

async function replay(name, visit) {
  try {
    const { turns } = await get(path`sessions/${name}`);
    const tools = turns.some((turn) => turn.steps.length) ? (await get("tools")).tools : [];
    const trunks = Object.fromEntries(tools.map((tool) => [tool.name, tool.trunk]));
    if (visit !== visits) return;
    log.prepend(...turns.map((saved) => new Turn(saved.question).replay(saved, trunks).element));
    await showRoutes();
  } catch (error) {
    if (error.status !== 404) throw error;
    if (visit === visits) settle(null);
  }
}

async function showRoutes() {
  const cards = [...log.querySelectorAll(".action")];
  if (!cards.length || !overview.remembers) return;
  const { routes, names } = await get(path`memory/hourglass?session=${session}`);
  for (const card of cards.reverse()) {
    const at = routes.findLastIndex((taken) => taken.action === card.dataset.action);
    const place = card.querySelector(".route");
    if (at >= 0 && place) fill(place, route(routes.splice(at, 1)[0], names));
  }
}

export async function listSessions() {
  const entry = ({ id, title, updated }) =>
    h("li", h("a", { href: path`#chat/${id}`, title, "data-key": id, "aria-current": id === session && "true" },
      h("span", title), h("time", when(updated))));
  const { sessions } = await get("sessions");
  redraw($("sessions"), [sessions, session], () => (sessions.length ? sessions.map(entry) : h("li.muted", "None yet")));
}

async function converse(text, pictures) {
  const [turn, stop, visit] = [new Turn(text), new AbortController(), visits];
  let began = null;
  function take(event) {
    if (event.type === "Steered") setQueued(queued.filter((one) => one !== queued.find(({ text: said }) => said === event.text)));
    if (event.type !== "Chat") return turn.take(event);
    if (began && began !== event.session && !$("chat").hidden) history.pushState(null, "", path`#chat/${event.session}`);
    settle(event.session);
    if (!began) {
      [began, isNamed] = [event.session, true];
      queued.forEach(steer);
    }
    fill($("context"), event.context_share > 0 && `context ${percent(event.context_share)}`);
  }
  setRunning(stop);
  following = true;
  log.append(turn.element);
  turn.begin(pictures.map(({ name }) => name));
  const error = await stream("chat", { text, session, images: pictures.map(({ data }) => data) }, stop.signal, take).catch((caught) => caught);
  turn.end(error);
  isNamed = false;
  if (visit === visits) {
    if (error?.status === 404) settle(null);
    if (error && !began && !$("message").value) composer.write(text); // it never arrived
  }
  setRunning(null);
  if (error?.name === "AbortError" || !began) takeBack(); // whoever stops an answer may no longer want them sent
  if (visit === visits && began && (began !== session || isStale)) await turnTo(session); // as /clear and /resume do
  isStale = false;
  const [next, ...rest] = queued;
  if (next && !running) {
    setQueued(rest);
    send(next.text, next.pictures);
  }
  await Promise.all([refreshOverview(), listSessions(), turn.element.querySelector(".action") && showRoutes()]);
}

function setQueued(messages) {
  queued = messages;
  fill($("queued"), queued.map(({ text }) => h("li", h("span", text), h("small.muted", "queued"))));
}

function takeBack() {
  if (queued.length) composer.putBack(queued);
  setQueued([]);
}

let offering = Promise.resolve(); // one request after another, so that they stay in order

/** If the turn does not take the message, or this request fails, it stays queued and is sent when the turn ends. */
function steer(message) {
  const offer = () => isNamed && queued.includes(message) && call("POST", path`sessions/${session}/steer`, { text: message.text });
  if (isNamed && !message.pictures.length) offering = offering.then(offer).catch(() => {});
}

function send(text, pictures = []) {
  if (!running) return converse(text, pictures).catch(trouble);
  setQueued([...queued, { text, pictures }]);
  steer(queued.at(-1));
}

export async function open(name) {
  $("message").focus();
  if (following) scroller.scrollTop = scroller.scrollHeight;
  if ((name || null) === session) return settle(session);
  if (!running) return turnTo(name || null);
  settle(session);
  const leave = () => {
    box.close();
    history.pushState(null, "", name ? path`#chat/${name}` : "#chat");
    turnTo(name || null).catch(trouble);
  };
  const box = dialog("A reply is still being written", h("p", "Opening another conversation stops it. What it has done so far is kept."),
    h("button.danger", { onclick: leave }, "Stop it and leave"));
}

export async function forget() {
  composer.forget();
  if (running) isStale = true;
  else await turnTo(session);
}

composer.listen(send);
fill($("starters"), Object.entries(STARTERS).map(([label, text]) => h("button", { onclick: () => send(text) }, label)));
$("model").addEventListener("click", () => send("/model"));
$("stop").addEventListener("click", () => running?.abort());
$("new-chat").addEventListener("click", () => {
  if (location.hash === "#chat") turnTo(null).catch(trouble);
  else location.hash = "#chat";
  $("message").focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.defaultPrevented && !$("chat").hidden && !document.querySelector("dialog")) running?.abort();
});

// The view follows the reply until the user scrolls up.
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
  following = atEnd || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
});
log.addEventListener("click", (event) => event.target.closest("summary") && (following = false));
const resizes = new ResizeObserver(() => following && (scroller.scrollTop = scroller.scrollHeight));
for (const part of [log, scroller]) resizes.observe(part);
