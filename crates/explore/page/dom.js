// Making elements. Strings always become text nodes or attribute values, and never markup.

export const $ = (selector) => document.querySelector(selector);

/** Control characters and changes of text direction, spelled out so that a name cannot disguise itself. */
export const safe = (text) =>
  String(text).replace(/[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

/** Replaces an element's children. Lists are flattened, and `false`, `null` and "" are left out. */
export function setChildren(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : safe(child))));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A sentence, in which a word between backticks is code. */
export const prose = (text) => text.split(/(?<!\S)`([\w.=-]+)`/).map((part, at) => (at % 2 ? html("code", {}, part) : part));

/** Lines that are shown as they are. */
export const preformatted = (text) => Object.assign(html("pre", { tabindex: 0 }), { textContent: text });

/** A row whose first cell names it. Each other cell carries its heading, which a narrow page shows beside it. */
export const dataRow = (headings, [name, ...cells], attributes = {}) =>
  html("tr", attributes, html("th", { scope: "row" }, name), cells.map((cell, at) => html("td", { "data-heading": headings[at + 1] }, cell)));

export const dataTable = (headings, rows) =>
  html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map((row) => dataRow(headings, row)))));
