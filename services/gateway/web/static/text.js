// Code and Markdown as elements. A link or an image stays the text that it was, so a reply can load nothing.

import { h } from "./dom.js";

const KEYWORDS =
  "and|as|async|await|break|case|catch|class|const|continue|def|elif|else|enum|except|export|false|False|finally|fn|" +
  "for|from|func|function|if|impl|import|in|interface|is|let|match|new|nil|None|not|null|or|pub|raise|return|static|" +
  "struct|throw|true|True|try|var|while|with|yield";
const TOKEN = new RegExp(
  String.raw`("""[^]*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|((?<!\S)(?:#|//) .*)|\b(${KEYWORDS})\b|\b(\d[\d._]*)`,
  "g",
);
const TOKEN_KINDS = ["string", "comment", "keyword", "number"];
const IS_CODE = /(?:^|\.)(?:py|python|[cm]?[jt]sx?|javascript|typescript|go|rs|rust|java|rb|ruby|c|h|cpp|sh|bash|json|toml)$/;
const LONGEST_STYLED = 50_000;
const INLINE = /`([^`\n]+)`|\*\*([^*\n]+)\*\*|(?<![\w*])\*(?=\S)([^*\n]+)(?<=\S)\*(?![\w*])/g;
const ITEM = /^(\s*)(?:[-*+]|(\d{1,9})[.)]) +(.*)/;
const FENCE = /^(\s*)(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^#{1,6} +(.*)/;

/** `text` in pieces, with each match of `pattern` wrapped by the number of the group that matched. */
function marked(text, pattern, wrap) {
  const pieces = [];
  let end = 0;
  for (const match of text.length > LONGEST_STYLED ? [] : text.matchAll(pattern)) {
    const group = match.slice(1).findIndex(Boolean);
    pieces.push(text.slice(end, match.index), wrap(group, match[group + 1]));
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)];
}

/** `language` may be a file's name. With `first`, the lines are numbered from there. */
export function code(text, language = "", first = 0) {
  const shown = text.replace(/\r?\n$/, "");
  const pieces = IS_CODE.test(language) ? marked(shown, TOKEN, (kind, word) => h(`span.${TOKEN_KINDS[kind]}`, word)) : shown;
  const numbers = first > 0 && shown.split("\n").map((_, at) => first + at).join("\n");
  return h("pre.code", numbers && h("span.numbers", { "aria-hidden": "true" }, numbers), h("code", pieces));
}

export function table(rows, heading = [], cell = (text) => text) {
  const head = heading.length > 0 && h("thead", h("tr", heading.map((text) => h("th", cell(text)))));
  return h("div.table", h("table", head, h("tbody", rows.map((row) => h("tr", row.map((text) => h("td", cell(text))))))));
}

const inline = (text) => marked(text, INLINE, (kind, inner) => h(["code", "strong", "em"][kind], kind ? inline(inner) : inner));
const cells = (line) => line.trim().replace(/^\||\|$/g, "").split("|").map((text) => text.trim());

function item(line) {
  const [, indent, number, text] = line.match(ITEM);
  return h(`li.${indent.length > 1 ? "nested" : ""}.${number ? "numbered" : ""}`, { value: number }, inline(text));
}

export function markdown(text) {
  const lines = text.split(/\r?\n/);
  const parts = [];
  let at = 0;
  const taken = (test) => {
    const start = at;
    while (at < lines.length && test(lines[at])) at++;
    return lines.slice(start, at);
  };
  const isProse = (line) => line.trim() && ![ITEM, FENCE, HEADING, /^[>|]/].some((form) => form.test(line));
  while (at < lines.length) {
    const line = lines[at];
    if (FENCE.test(line)) {
      const [, indent, fence, language] = lines[at++].match(FENCE);
      const inside = taken((next) => !next.trim().startsWith(fence));
      parts.push(code(inside.map((next) => (next.startsWith(indent) ? next.slice(indent.length) : next)).join("\n"), language.trim()));
      at++;
    } else if (HEADING.test(line)) {
      parts.push(h("h3", inline(lines[at++].match(HEADING)[1])));
    } else if (ITEM.test(line)) {
      parts.push(h("ul", taken((next) => ITEM.test(next)).map(item)));
    } else if (line.startsWith(">")) {
      parts.push(h("blockquote", inline(taken((next) => next.startsWith(">")).join("\n").replace(/^> ?/gm, ""))));
    } else if (line.startsWith("|") && /^\|[\s:|-]+$/.test(lines[at + 1] ?? "")) {
      const [heading, , ...rows] = taken((next) => next.startsWith("|")).map(cells);
      parts.push(table(rows, heading, inline));
    } else if (lines[at++].trim()) {
      parts.push(h("p", inline([line, ...taken(isProse)].join("\n"))));
    }
  }
  return h("div.prose", parts);
}
