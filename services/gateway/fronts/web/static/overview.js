// The workspace, the model and the network, which every section shows.

import { get } from "./api.js";
import { $, fill, h } from "./dom.js";

export const overview = {};

export async function refreshOverview() {
  const { workspace, assistant, user, model, network, preparing, approves_all } = Object.assign(overview, await get("overview"));
  const folder = workspace.split("/").pop() || workspace;
  document.title = `${folder} · ${assistant}`;
  fill($("assistant"), assistant);
  fill($("workspace"), [folder, ...preparing].join(" · ")).title = workspace;
  fill($("hello"), user ? `What shall we work on, ${user}?` : "What shall we work on?");
  fill($("model"), model.split("/").pop() || "Choose a model");
  fill($("network"), h(`span.state.${network}`, network), approves_all && h("span.outcome.bad", "--yes"));
}
