// The list of tables, which can be searched and sorted. Partitions and tenants are one row, until that is opened.

import { $, dataRow, html, setChildren } from "./dom.js";
import { bytes, count, duration } from "./format.js";

const MAX_ROWS = 100;
/** A figure that moves by less than this share is shown once. */
const NOTABLE_SHARE = 0.08;
const COLUMNS = [
  { title: "Size at the end", key: "size_bytes", show: bytes },
  { title: "Bloat at the end", key: "bloat_bytes", show: bytes },
  { title: "Dead tuples, mean", key: "dead_tuples_mean", show: (value) => count(Math.round(value)) },
  { title: "XID age, peak", key: "xid_age_peak", show: count },
  { title: "Vacuums", key: "vacuums", show: count, isNeutral: true },
  { title: "Longest vacuum", key: "longest_vacuum_s", show: duration },
];
const HEADINGS = [{ title: "Table", key: "name" }, ...COLUMNS];

/** A figure of each side, of which less is better unless it `isNeutral`. A side without it has null. */
export function comparedFigure(values, show, isNeutral) {
  const [before, after] = [values[0], values.at(-1)];
  const text = (value) => (value === null ? "–" : show(value));
  if (Math.abs(after - before) <= NOTABLE_SHARE * Math.max(before, after) || text(before) === text(after)) return text(after);
  return [html("span", { class: "faint" }, `${text(before)} → `), html("b", { class: isNeutral ? null : after < before ? "good" : "bad" }, text(after))];
}

export class TableList {
  /** Without a key, the tables with findings come first. */
  order = { key: null, isDescending: true };
  /** The names of the groups that show their members. */
  opened = new Set();

  /** `onChoose` gets a table's name. */
  constructor(setup, onChoose) {
    this.onChoose = onChoose;
    const heading = ({ title, key }) => html("th", { scope: "col", "data-key": key }, html("button", { onclick: () => this.sortBy(key) }, title));
    setChildren($("#table-list thead"), html("tr", {}, HEADINGS.map(heading)));
    $("#table-list").hidden = setup.tables.length < 2;
    $("#find-table").addEventListener("input", () => this.draw());
  }

  sortBy(key) {
    this.order = { key, isDescending: key === this.order.key ? !this.order.isDescending : key !== "name" };
    this.draw();
  }

  show(result, chosen) {
    Object.assign(this, { rows: result.tables, chosen: chosen?.name });
    this.draw();
  }

  sorted(rows) {
    const { key, isDescending } = this.order;
    const figure = (row, key) => (key === null ? row.findings.length : row.sides.at(-1)[key]);
    const compare = (a, b) =>
      key === "name"
        ? a.name.localeCompare(b.name, "en", { numeric: true })
        : figure(a, key) - figure(b, key) || figure(a, "bloat_bytes") - figure(b, "bloat_bytes");
    return [...rows].sort((a, b) => (isDescending ? compare(b, a) : compare(a, b)));
  }

  draw() {
    const search = $("#find-table").value.trim().toLowerCase();
    const matches = (row) => row.name.toLowerCase().includes(search);
    const found = this.rows.flatMap((row) => (matches(row) ? [row] : row.members.filter(matches)));
    const withMembers = (row) => [row, ...(this.opened.has(row.name) ? this.sorted(row.members).map((it) => ({ ...it, isMember: true })) : [])];
    const rows = this.sorted(found).flatMap(withMembers);
    for (const heading of document.querySelectorAll("#table-list th[data-key]")) {
      heading.setAttribute("aria-sort", heading.dataset.key !== this.order.key ? "none" : this.order.isDescending ? "descending" : "ascending");
    }
    const focused = document.activeElement.dataset.table;
    setChildren($("#table-list tbody"), rows.slice(0, MAX_ROWS).map((row) => this.row(row)));
    [...document.querySelectorAll("[data-table]")].find((button) => button.dataset.table === focused)?.focus({ preventScroll: true });
    const rest = rows.length > MAX_ROWS && `The first ${MAX_ROWS} of ${rows.length} rows. Search or sort to see the others.`;
    setChildren($("#table-count"), rows.length ? rest : "No table has that name.");
  }

  row({ name, findings, sides, members, isMember }) {
    const isGroup = members.length > 0;
    const toggle = () => (this.opened.delete(name) || this.opened.add(name), this.draw());
    const attributes = isGroup ? { "aria-expanded": String(this.opened.has(name)), onclick: toggle } : { onclick: () => this.onChoose(name) };
    const title = [
      html("button", { class: "link", "data-table": name, ...attributes }, name),
      findings.length > 0 && html("div", { class: "troubles" }, findings.join(", ")),
    ];
    const cells = COLUMNS.map(({ key, show, isNeutral }) => comparedFigure(sides.map((side) => side[key]), show, isNeutral));
    return dataRow(HEADINGS.map((it) => it.title), [title, ...cells], { class: isMember && "member", "aria-current": !isGroup && name === this.chosen && "true" });
  }
}
