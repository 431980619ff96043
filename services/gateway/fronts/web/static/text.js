// Code and prose as elements. A link or an image stays the text that it was, so a reply can load nothing.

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
const PLACE = /(?<![\w/.:-])((?:[\w.@+-]+\/)*[\w.@+-]+\.[A-Za-z]\w{0,7}:\d{1,7}(?:-\d{1,7})?)(?![\w/])/g;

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

/** Each `path:line` in `text` as a button. blocks.js opens it. */
export const linked = (text) => marked(text, PLACE, (_, place) => h("button.place", { type: "button" }, place));

/** One of the elements that the server has made of Markdown. */
export function element(node) {
  if (typeof node === "string") return linked(node);
  const [tag, children, attributes] = node;
  if (tag === "pre") return code(children[0], attributes.language);
  const made = h(tag, attributes, children.map(element));
  return tag === "table" ? h("div.table", made) : made;
}

export const prose = (elements) => h("div.prose", elements.map(element));
