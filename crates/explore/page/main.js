// The page: a change of state starts a run, and the result of the run is drawn.

import { get, job } from "./api.js";
import { Controls } from "./controls.js";
import { Detail } from "./detail.js";
import { $, html, safe, setChildren } from "./dom.js";
import { setUpExport } from "./export.js";
import * as format from "./format.js";
import { clearNotice, notify, showFailure, showProgress } from "./notice.js";
import { showResult } from "./results.js";
import { accept, readAddress, state, writeAddress } from "./state.js";
import { TableList } from "./tables.js";

const setup = await get("setup");
const controls = new Controls(setup, change);
const detail = new Detail(setup, reloadDetail);
const tableList = new TableList(setup, (name) => {
  chooseTable(name);
  $("#table-title").scrollIntoView();
});
/** The result on the page. */
let shown = null;
/** Cancels the job that is running. */
let running = null;
/** Whether the changes, once the server has taken them, are a step for the Back button. */
let isStep = false;
let isTuning = false;

const chosenTable = (result = shown) => setup.tables.find((table) => table.name === state.table) ?? setup.tables[result?.worst_table ?? 0];

/** Every change by the user comes through here. With null, a control goes back to what the scenario has. */
function edit(values, isOwnStep = true) {
  for (const [control, value] of values) {
    controls.refusals.delete(control);
    state.changes.delete(control);
    if (value !== null) state.changes.set(control, value);
  }
  isStep ||= isOwnStep;
  clearNotice();
  forecast();
}

function change(control, value, isOwnStep) {
  edit([[control, value]], isOwnStep);
}

/** Makes the edits that the server suggests, and shows the controls that they set. */
function adopt({ set, undo = [] }) {
  const touched = [...undo, ...set.map(({ control }) => control)];
  const owner = setup.tables.find((table) => touched.some((control) => control.startsWith(`${table.name}.`)));
  if (touched.length > 0) Object.assign(state, owner ? { table: owner.name, panel: "table" } : { panel: "server" });
  edit([...undo.map((control) => [control, null]), ...set.map(({ control, value }) => [control, value])]);
}

function chooseTable(name) {
  Object.assign(state, { table: name, panel: "table" });
  writeAddress();
  showControls();
  reloadDetail();
}

/** Runs a job in the place of the one before it. */
async function run(path, label, onEvent) {
  running?.abort();
  const { signal } = (running = new AbortController());
  showTuning(path === "tune");
  showFailure(null);
  showProgress(label, 0);
  try {
    for await (const event of job(path, state.changes, signal)) {
      if (event.event === "progress") showProgress(event.stage, event.share);
      else if (event.event === "refused") refuse(event);
      else await onEvent(event, signal);
    }
  } catch (error) {
    if (!signal.aborted) fail(error);
  }
  if (!signal.aborted) showProgress(null);
}

function forecast() {
  showControls();
  markStale(true);
  return run("forecast", "Simulating", async (event, signal) => {
    if (event.event === "accepted") {
      accept(new Map(event.edits.map(({ control, value }) => [control, value])), isStep);
      isStep = false;
      return showControls();
    }
    const showDetail = await fetchDetail(event);
    if (signal.aborted) return;
    // All parts change at one instant, so that none disagrees with another.
    shown = event;
    $("#result").hidden = false;
    showResult(event, adopt);
    showDetail();
    showConditions();
    showControls();
    markStale(false);
    if (event.awaits_ranges) showProgress("Finding ranges", 0);
  });
}

/** A result that the controls have left behind is greyed, says so, and cannot be taken away. */
function markStale(isStale) {
  $("#result").classList.toggle("stale", isStale);
  $("#stale").hidden = !isStale || !shown;
  $("#export").disabled = isStale;
  if (isStale) $("dialog").close();
}

/** Gives the function that draws the chosen table of a result. */
async function fetchDetail(result) {
  const [table, ahead] = [chosenTable(result), state.ahead];
  const fetched = await get(`results/${result.id}/tables/${Math.max(setup.tables.indexOf(table), 0)}/${ahead}`);
  if (table !== chosenTable(result) || ahead !== state.ahead) return fetchDetail(result);
  return () => {
    detail.show(result, table, fetched);
    tableList.show(result, table);
  };
}

function reloadDetail() {
  const result = shown;
  if (result) fetchDetail(result).then((showDetail) => result === shown && showDetail(), fail);
}

/** Explains a refused value at its control, and goes back to the changes without it. */
function refuse({ control, message }) {
  if (!state.changes.has(control)) throw new Error(message);
  const [value, before] = [state.changes.get(control), state.accepted.get(control)];
  controls.refusals.set(control, { value, message });
  if (before !== undefined && before !== value) state.changes.set(control, before);
  else state.changes.delete(control);
  forecast();
  if (!controls.isShown(control)) notify("warning", `${control} was taken out of your changes: ${message}`);
}

function tune() {
  if (isTuning) return forecast();
  clearNotice();
  return run("tune", "Tuning", ({ edits, verdict }) => {
    adopt({ set: edits });
    notify(verdict.severity ?? "good", verdict.title, verdict.sentences);
  });
}

function showTuning(is) {
  isTuning = is;
  setChildren($("#tune"), isTuning ? "Stop tuning" : "Tune");
}

function fail(error) {
  showTuning(false);
  showFailure(error.message, forecast);
}

function showConditions() {
  const time = shown && `, ${format.duration(shown.duration_s)}${setup.start ? ` from ${setup.start.shown}` : ""}`;
  setChildren($("#conditions"), `PostgreSQL ${setup.postgres}, ${format.counted(setup.tables.length, "table")}`, time);
}

function showControls() {
  const table = chosenTable();
  const isTable = state.panel === "table" && table !== undefined;
  $("#show-server").setAttribute("aria-pressed", !isTable);
  $("#show-table").setAttribute("aria-pressed", isTable);
  setChildren($("#show-table"), "Table: ", table?.name);
  $("#table-choice").hidden = !isTable || setup.tables.length < 2;
  $("#table-choice").value = setup.tables.indexOf(table);
  controls.show(table, isTable);

  const remove = (control) => () => (change(control, null), $("#results").focus({ preventScroll: true }));
  const chips = [...state.changes].map(([control, value]) =>
    html("li", { class: "chip" }, `${control} = `, html("b", {}, control === "migration" ? format.counted(value.split("\n").length, "line") : value),
      controls.needsRestart(control) && html("span", { class: "tag restart" }, "restart"),
      html("button", { "aria-label": `Undo ${control}`, title: "Undo", onclick: remove(control) }, "×")));
  const undoAll = () => edit([...state.changes.keys(), ...controls.refusals.keys()].map((control) => [control, null]));
  setChildren($("#changes"), chips.length
    ? [chips, html("li", {}, html("button", { id: "reset", class: "link", onclick: undoAll }, "Undo all"))]
    : html("li", { class: "faint" }, "This is the server as it is. Change a control to compare, or press Tune."));
}

document.title = `${safe(setup.title)} · vacsim explore`;
setChildren($("#title"), setup.title);
setChildren($("#table-choice"), setup.tables.map((table, position) => html("option", { value: position }, table.name)));
setUpExport(setup, () => shown);
for (const panel of ["server", "table"]) {
  $(`#show-${panel}`).addEventListener("click", () => {
    state.panel = panel;
    $("#find-control").value = "";
    writeAddress();
    showControls();
  });
}
$("#show-table").hidden = setup.tables.length === 0;
$("#table-choice").addEventListener("change", (event) => chooseTable(setup.tables[event.target.value].name));
$("#other-table").hidden = setup.tables.length < 2;
$("#other-table").addEventListener("click", () => {
  $("#table-list").scrollIntoView();
  $("#find-table").focus();
});
$("#find-control").addEventListener("input", showControls);
$("#tune").addEventListener("click", tune);
// Following the link would replace the state in the address.
$("#skip").addEventListener("click", (event) => (event.preventDefault(), $("#results").focus()));
addEventListener("popstate", () => {
  readAddress();
  isStep = false;
  controls.refusals.clear();
  edit([], false);
});
readAddress();
showConditions();
forecast();
