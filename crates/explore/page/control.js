// One control: its field, its slider, and what is said about its value.

import { html, setChildren } from "./dom.js";
import { magnitude, sentenceCase } from "./format.js";
import { state } from "./state.js";

function makeField(control, table, attributes) {
  if (control.is_text) return html("textarea", { ...attributes, rows: 6, spellcheck: "false", placeholder: "ALTER TABLE orders ADD COLUMN …" });
  const listed = control.choices_from ? table[control.choices_from] : control.choices;
  if (!control.choices_from && listed.length === 0) return html("input", { ...attributes, type: "text", autocomplete: "off", spellcheck: "false" });
  const choices = control.default === "" ? ["", ...listed] : listed;
  return html("select", attributes, choices.map((choice) => html("option", { value: choice }, choice || "not set")));
}

/** The stop that is nearest to a value. The empty stop is for no value. */
function stopOf({ stops, unit }, value) {
  if (value === "") return 0;
  const distances = stops.map((stop) => (stop === "" ? Infinity : Math.abs(magnitude(stop, unit) - magnitude(value, unit))));
  return Math.max(distances.indexOf(Math.min(...distances)), 0);
}

/** The control of a table, or with null of the server. `panel` is the `Controls` that it stands in. */
export function controlRow(panel, control, table) {
  const idOf = (name) => (table ? `${table.name}.${name}` : name);
  const [id, title] = [idOf(control.name), control.label ?? control.name];
  const written = (table ? table.options : panel.setup.settings)[control.name];
  const present = written ?? control.default;
  /** What the field was last given. While it is null, the field is given its value again. */
  let shownBefore = null;
  const change = (value, isStep = true) => {
    // An emptied field takes out the parameter that the scenario sets.
    const meant = value === "" && written !== undefined && !control.label ? "default" : value;
    shownBefore = null;
    panel.onChange(id, meant === present || meant === "" ? null : meant, isStep);
  };
  const elementId = `${table ? "table" : "server"}-${control.name}`;
  const field = makeField(control, table, { id: elementId, "aria-describedby": `${elementId}-about ${elementId}-error`, onchange: () => change(field.value.trim()) });
  // Only the first move of a drag is a step for the Back button.
  let isDragging = false;
  const slider = control.stops.length > 1 && html("input", {
    id: `${elementId}-slider`, type: "range", max: control.stops.length - 1, "aria-label": `${title}, slider`,
    oninput: () => {
      change(control.stops[slider.value], !isDragging);
      isDragging = true;
    },
    onchange: () => (isDragging = false),
  });
  // Leaving the field makes the change; the button is a place to leave it for.
  const submit = control.is_text && html("button", { id: `${elementId}-submit`, class: "small" }, "Simulate");
  const undo = html("button", { class: "link", onclick: () => (change(present), field.focus()) }, "Undo");
  const about = html("span");
  const error = html("p", { id: `${elementId}-error`, class: "error", role: "alert" });
  const unit = field.tagName === "INPUT" && html("span", { class: "unit" });
  const restart = control.needs_restart !== null &&
    html("span", { class: control.needs_restart ? "tag restart" : "tag" }, control.needs_restart ? "needs a restart" : "no restart");
  const element = html("div", { class: "control" },
    html("label", { for: elementId, class: control.label ? null : "name" }, title),
    html("div", { class: control.is_text ? "inputs text" : "inputs" }, slider, field, unit, submit),
    error,
    html("p", { id: `${elementId}-about`, class: "about" }, control.help, " ", about, restart, " ", undo));

  let wasChanged = false;
  const update = () => {
    const [changed, refusal] = [state.changes.get(id), panel.refusals.get(id)];
    const value = changed === "default" ? control.default : changed ?? present;
    const inherited = (value === "" || value === "-1") && control.fallback && panel.inForce(control.fallback);
    const shown = refusal?.value ?? value;
    if (field.options && ![...field.options].some((option) => option.value === shown)) field.append(html("option", { value: shown }, shown));
    // A result that arrives must not wipe out what is being typed.
    if (shown !== shownBefore || document.activeElement !== field) field.value = shownBefore = shown;
    if (unit) field.placeholder = inherited || (control.label ? "not set" : "");
    // A value such as 1min carries its own unit.
    if (unit) setChildren(unit, !/\d\s*[a-z%][a-z/:]*$/i.test(shown || inherited) && control.unit);
    field.setAttribute("aria-invalid", Boolean(refusal));
    if (slider) {
      slider.value = stopOf(control, inherited || value);
      slider.setAttribute("aria-valuetext", inherited || value || "not set");
    }
    const origin = inherited && (table ? `The server's ${inherited} applies. ` : `Uses ${control.fallback}, ${inherited}. `);
    setChildren(about, changed !== undefined && (present || !control.label) && html("b", {}, present ? `Was ${present}. ` : "Was not set. "), origin);
    setChildren(error, refusal && sentenceCase(refusal.message));
    undo.hidden = changed === undefined && !refusal;
    // A schedule is offered once there is something to schedule.
    element.hidden = undo.hidden && control.follows.length > 0 && !control.follows.some((name) => state.changes.has(idOf(name)));
    element.classList.toggle("changed", changed !== undefined);
    if (refusal || (changed !== undefined && !wasChanged)) element.closest("details").open = true;
    wasChanged = changed !== undefined;
  };
  return { id, element, update };
}
