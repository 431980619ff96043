// The hourglass: what comes in above, SELF at the waist, and what goes out below. A line is as wide as its weight.

import { percent, shortened, svg } from "./dom.js";

const INPUTS = ["HEAR", "SEE", "NOTICE"];
const OUTPUTS = ["SPEAK", "LOOK", "DO"];
const [WIDTH, ROW, NODE_HEIGHT, IN_A_ROW, LETTER_WIDTH] = [400, 84, 36, 4, 6.6];

export const nameOf = (node, names) => names[node] ?? node.replace("tool:", "");

/** The rows of nodes from top to bottom. A concept that joins an input to an output is in both halves. */
function rowsOf(links) {
  const shares = new Map([["SELF", 1]]);
  // The links come in order from SELF, so a node has all its share before it passes any on.
  for (const { source, target, weight } of links) shares.set(target, (shares.get(target) ?? 0) + shares.get(source) * weight);
  const heaviest = (sources, kind) => {
    const reached = links.filter((link) => sources.includes(link.source) && link.target.startsWith(kind));
    const nodes = [...new Set(reached.map((link) => link.target))];
    const side = (node) => sources.indexOf(reached.find((link) => link.target === node).source);
    return nodes.sort((a, b) => shares.get(b) - shares.get(a)).slice(0, IN_A_ROW).sort((a, b) => side(a) - side(b));
  };
  const acting = heaviest(OUTPUTS, "concept:");
  const rows = [heaviest(INPUTS, "concept:"), INPUTS, ["SELF"], OUTPUTS, acting, heaviest([...OUTPUTS, ...acting], "tool:")];
  return { rows: rows.filter((row) => row.length), shares };
}

export function hourglass({ links, names }) {
  const { rows, shares } = rowsOf(links);
  const waist = rows.findIndex(([first]) => first === "SELF");
  const places = rows.flatMap((row, level) => {
    const step = Math.abs(level - waist) === 1 ? 104 : WIDTH / Math.max(row.length, 2);
    return row.map((node, at) => ({ node, level, room: step - 6, x: WIDTH / 2 + (at - (row.length - 1) / 2) * step, y: 26 + level * ROW }));
  });
  const edges = places.flatMap((from) =>
    links.filter((link) => link.source === from.node).flatMap((link) => {
      const isOutward = (to) => from.level === waist || (to.level - from.level) * (from.level - waist) > 0;
      const to = places.find((place) => place.node === link.target && isOutward(place));
      return to ? [edge(link, from, to, names)] : [];
    }));
  const described = `The hourglass. ${[...INPUTS, ...OUTPUTS].map((trunk) => `${trunk} ${percent(shares.get(trunk))}`).join(", ")}`;
  return svg("svg.hourglass", { viewBox: `0 0 ${WIDTH} ${52 + (rows.length - 1) * ROW}`, role: "img", "aria-label": described },
    edges, places.map((place) => node(place, nameOf(place.node, names), shares.get(place.node))));
}

function edge({ source, target, weight, penalty }, from, to, names) {
  const trunk = [target, source].find((end) => [...INPUTS, ...OUTPUTS].includes(end)) ?? "";
  const bend = (from.y + to.y) / 2;
  const width = 1 + weight * (source === "SELF" ? 44 : 6);
  return svg(`path.link.${trunk}.${penalty > 0 ? "penalised" : ""}`, { d: `M${from.x} ${from.y}C${from.x} ${bend} ${to.x} ${bend} ${to.x} ${to.y}`, "stroke-width": width.toFixed(2) },
    svg("title", `${nameOf(source, names)} → ${nameOf(target, names)}: ${percent(weight)}`));
}

function node({ node: id, x, y, room }, name, share) {
  const transform = `translate(${x} ${y})`;
  if (id === "SELF") return svg("g.self", { transform }, svg("circle", { r: 26 }), svg("text", { y: 4 }, id));
  const isTrunk = !id.includes(":");
  const width = isTrunk ? 80 : Math.min(room, Math.max(80, 20 + name.length * LETTER_WIDTH));
  return svg(`g.${isTrunk ? `limb.${id}` : id.split(":")[0]}`, { transform },
    svg("title", name),
    svg("rect", { x: -width / 2, y: -NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: id.startsWith("tool") ? 6 : 18 }),
    svg("text", { y: -2 }, shortened(name, Math.floor((width - 6) / LETTER_WIDTH))),
    svg("text.small", { y: 11 }, `${(share * 100).toFixed(1)}%`));
}
