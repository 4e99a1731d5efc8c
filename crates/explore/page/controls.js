// The panel of controls. It is built anew only for another table, version or search, so that focus stays where it is.

import { controlRow } from "./control.js";
import { $, html, setChildren } from "./dom.js";
import { state } from "./state.js";

/** Groups that start open. Any other opens when a control in it is changed. */
const OPEN = new Set(["When vacuum starts", "How fast it runs"]);

const searchable = (text) => text.trim().toLowerCase().replaceAll(" ", "_");

export class Controls {
  /** What the user typed and why it was refused, by control. */
  refusals = new Map();
  rows = [];

  /** `onChange(control, value, isStep)` gets null for the value that the scenario has. */
  constructor(setup, onChange) {
    Object.assign(this, { setup, onChange });
  }

  get available() {
    return this.setup.controls[state.changes.get("postgres")] ?? this.setup.controls[this.setup.postgres];
  }

  /** A server setting's value with the changes made, following -1 to the setting that it stands for. */
  inForce(name) {
    const control = this.available.server.find((it) => it.name === name);
    const value = state.changes.get(name) ?? this.setup.settings[name] ?? control.default;
    const shown = value === "default" ? control.default : value;
    return shown === "-1" && control.fallback ? this.inForce(control.fallback) : shown;
  }

  /** Whether a change needs a restart. */
  needsRestart(id) {
    return this.available.server.some((control) => control.name === id && control.needs_restart);
  }

  isShown(id) {
    return this.rows.some((row) => row.id === id);
  }

  /** Shows the controls of the chosen table or those of the server, and during a search those of both that match. */
  show(table, isOfTable) {
    const search = searchable($("#find-control").value);
    const owners = search ? [null, table].filter((owner) => owner !== undefined) : [isOfTable ? table : null];
    const names = JSON.stringify(owners.map((owner) => owner?.name));
    const key = JSON.stringify([names, state.changes.get("postgres"), search]);
    if (key !== this.key) {
      const focused = document.activeElement.id;
      const opened = names === this.names ? [...document.querySelectorAll("#controls [open] summary")].map((it) => it.textContent) : [];
      if (names !== this.names) $(".panel").scrollTop = 0;
      Object.assign(this, { key, names, rows: [] });
      const groups = owners.flatMap((owner) => this.groups(owner, search, opened));
      setChildren($("#controls"), groups.length ? groups : html("p", { class: "faint" }, "No setting has that name."));
      if (focused) document.getElementById(focused)?.focus();
    }
    this.rows.forEach((row) => row.update());
  }

  groups(table, search, opened) {
    const matches = (control) => searchable(`${control.name} ${control.label ?? ""}`).includes(search);
    const controls = this.available[table ? "table" : "server"].filter(matches);
    return [...new Set(controls.map((control) => control.group))].map((group) => {
      const rows = controls.filter((control) => control.group === group).map((control) => controlRow(this, control, table));
      this.rows.push(...rows);
      const heading = html("summary", {}, search && html("span", { class: "faint" }, `${table?.name ?? "Server"}: `), group);
      return html("details", { open: search !== "" || OPEN.has(group) || opened.includes(group) }, heading, rows.map((row) => row.element));
    });
  }
}
