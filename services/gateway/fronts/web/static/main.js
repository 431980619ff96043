// Shows the section that the address names, and keeps it fresh while it is in view.

import { trouble } from "./api.js";
import * as chat from "./chat.js";
import { $ } from "./dom.js";
import * as memory from "./memory.js";
import { overview, refreshOverview } from "./overview.js";
import * as search from "./search.js";
import * as services from "./services.js";
import * as setup from "./setup.js";
import * as tools from "./tools.js";

const SECTIONS = new Map(Object.entries({ chat, search, memory, tools, services, setup }));
const REFRESH_MS = 2000;
let current = null;
let erasedAt;

function setDrawer(open) {
  $("drawer").ariaExpanded = String(open);
}

async function navigate() {
  const [asked, ...details] = location.hash.slice(1).split("/");
  const name = overview.first_run ? "setup" : SECTIONS.has(asked) ? asked : "chat";
  current = SECTIONS.get(name);
  for (const other of SECTIONS.keys()) $(other).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash.startsWith(`#${name}`) ? "page" : null;
  document.body.classList.toggle("first-run", Boolean(overview.first_run));
  trouble();
  const listing = !overview.first_run && chat.listSessions();
  await Promise.all([current.open?.(...details.map(decodeURIComponent)), current.refresh?.(), listing]);
}

/** What was forgotten, here or in a terminal, leaves the page too. */
async function dropForgotten() {
  if (erasedAt === overview.erased_at) return;
  const isNews = erasedAt !== undefined;
  erasedAt = overview.erased_at;
  if (isNews) await Promise.all([...SECTIONS.values()].map((section) => section.forget?.()));
}

async function keepFresh() {
  for (let failed = false; ; ) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden) continue;
    const error = await Promise.all([refreshOverview().then(dropForgotten), current.refresh?.()]).then(() => null, (caught) => caught);
    if (error || failed) trouble(error);
    failed = Boolean(error);
  }
}

$("skip").addEventListener("click", () => document.querySelector("main").focus());
$("drawer").addEventListener("click", () => setDrawer($("drawer").ariaExpanded !== "true"));
for (const place of [$("conversations"), document.querySelector("nav")]) {
  place.addEventListener("click", (event) => event.target.closest("a, button") && setDrawer(false));
}
addEventListener("hashchange", () => navigate().catch(trouble));

await refreshOverview().then(dropForgotten).catch(trouble);
navigate().catch(trouble);
keepFresh();
