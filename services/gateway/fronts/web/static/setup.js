// The first run: the network, a model, the names and the temperament.

import { get, stream } from "./api.js";
import { showDownload } from "./blocks.js";
import { $, counted, fill, h, note, size } from "./dom.js";
import { overview, refreshOverview } from "./overview.js";

const [form, news] = [$("setup-form"), $("setup-news")];
let [looks, working] = [0, null];

const chosen = (group) => form.querySelector(`#${group} :checked`)?.value;
const complain = (error) => fill(news, note(error.message, "error"));

function offer(group, options, preferred) {
  const current = options.find(({ name }) => name === preferred) ?? options[0];
  const option = (one) =>
    h("label.option", h("input", { type: "radio", name: group, value: one.name, checked: one === current }),
      h("span", h("strong", one.name), h("small", one.detail)));
  fill($(group).lastElementChild, options.map(option));
  $(group).hidden = !options.length;
}

/** What is on offer depends on whether the network may be used. */
async function look() {
  const mine = ++looks;
  const found = await get(`setup?offline=${chosen("networks") === "Offline"}`);
  if (mine !== looks) return found;
  offer("models", found.models, chosen("models") ?? overview.model);
  fill(news, found.problem && note(found.problem, "warning"));
  $("finish").disabled = !found.models.length;
  await offerClaudes();
  return found;
}

async function offerClaudes() {
  offer("claudes", chosen("models") === "Claude" ? (await get("setup/claude")).models : []);
}

export async function open() {
  if (working) return;
  form.hidden = true; // or a choice made now would be drawn over
  const { machine, networks, temperaments, identity, offline } = await get("setup?offline=true");
  const parts = [counted(machine.cores, "core"), `${size(machine.memory_bytes)} of memory`, machine.gpu && "a GPU"];
  fill($("machine"), `A few questions set it up. This machine has ${new Intl.ListFormat("en").format(parts.filter(Boolean))}.`);
  offer("networks", networks, offline ? "Offline" : "Online");
  await look();
  offer("temperaments", temperaments, identity.temperament);
  [form.elements.user.value, form.elements.assistant.value] = [identity.user, identity.assistant];
  form.hidden = false;
}

function setWorking(controller) {
  working = controller;
  for (const part of form.querySelectorAll("fieldset, #finish")) part.disabled = Boolean(controller);
  $("abandon").hidden = !controller;
  $(controller ? "abandon" : "finish").focus();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const answers = {
    model: chosen("claudes") ?? chosen("models"),
    offline: chosen("networks") && chosen("networks") === "Offline",
    user: form.elements.user.value,
    assistant: form.elements.assistant.value,
    temperament: chosen("temperaments"),
  };
  setWorking(new AbortController());
  fill(news, h("p.busy", "Setting up"));
  try {
    await stream("setup", answers, working.signal, (step) => step.type === "Download" && showDownload(news, step));
    await refreshOverview();
    location.hash = location.hash === "#chat" ? "#chat/" : document.querySelector("nav a").hash;
  } catch (error) {
    if (working.signal.aborted) fill(news, note("Stopped. The next try goes on from there."));
    else complain(error);
  }
  setWorking(null);
});
$("networks").addEventListener("change", () => look().catch(complain));
$("models").addEventListener("change", () => offerClaudes().catch(complain));
$("abandon").addEventListener("click", () => working.abort());
