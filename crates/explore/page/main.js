// The page: a change of state starts a run, and each result of the run is drawn.

import { get, job } from "./api.js";
import { Chart } from "./chart.js";
import { Controls } from "./controls.js";
import { $, html, safe, setChildren } from "./dom.js";
import { setUpExport } from "./export.js";
import * as format from "./format.js";
import { showKey, showResult } from "./results.js";
import { readAddress, state, writeAddress } from "./state.js";
import { TableList } from "./tables.js";

const setup = await get("setup");
const controls = new Controls(setup, change);
const tableList = new TableList(setup, (table) => {
  chooseTable(table);
  $("#table-title").scrollIntoView();
});
/** By title. A chart is kept from one result to the next, so that it keeps the focus. */
const charts = new Map();
/** The last good result. */
let shown = null;
/** Cancels the job that is running. */
let running = null;
let chartRequests = 0;

const clock = {
  startMs: setup.captured_at_s === null ? new Date().setHours(0, 0, 0, 0) : setup.captured_at_s * 1000,
  end: () => shown.duration_s || 1,
  span: () => state.zoom ?? [0, clock.end()],
  zoomTo(span) {
    state.zoom = span;
    writeAddress();
    $("#unzoom").hidden = !span;
    charts.forEach((chart) => chart.draw());
  },
  pointAt: (second, source) => charts.forEach((chart) => chart.point(second, chart === source)),
};

const chosenTable = () => setup.tables.find((table) => table.name === state.table) ?? setup.tables[shown?.worst_table ?? 0];

const chosenPosition = () => Math.max(setup.tables.indexOf(chosenTable()), 0);

function change(control, value, isStep) {
  const before = state.changes.get(control);
  state.changes.delete(control);
  if (value !== null) state.changes.set(control, value);
  writeAddress(isStep);
  notify(null);
  forecast({ control, before });
}

function replaceChanges(changes) {
  state.changes = new Map(changes);
  controls.refusals.clear();
  writeAddress(true);
  forecast();
}

/** Makes the edits that the server suggests on top of some changes, and shows the controls that they set. */
function adopt(changes, edits) {
  const owner = setup.tables.find((table) => edits.some(({ control }) => control.startsWith(`${table.name}.`)));
  Object.assign(state, owner ? { table: owner.name, panel: "table" } : { panel: "server" });
  replaceChanges([...changes, ...edits.map(({ control, value }) => [control, value])]);
}

function chooseTable(table) {
  Object.assign(state, { table: table.name, panel: "table" });
  writeAddress();
  showControls();
  if (shown) showTable().catch(fail);
}

/** Runs a job in the place of the one before it. */
async function run(path, label, onEvent) {
  running?.abort();
  const { signal } = (running = new AbortController());
  showProgress(label, 0);
  try {
    for await (const event of job(path, state.changes, signal)) {
      if (event.event === "progress") showProgress(event.stage, event.share);
      else await onEvent(event);
    }
  } catch (error) {
    if (!signal.aborted) fail(error);
  }
  if (!signal.aborted) showProgress(null);
}

/** `latest` is the control that was just changed, with its value from before. */
function forecast(latest) {
  showControls();
  setChildren($("#tune"), "Tune");
  $("#result").classList.add("stale");
  // Scripts are made from a result, and must never lag behind the controls.
  $("#export").disabled = true;
  return run("forecast", "Simulating", async (event) => {
    if (event.event === "refused") return refuse(event, latest);
    shown = event;
    await showTable(() => {
      showResult(event, (edits) => adopt([...state.changes], edits));
      showConditions();
      $("#result").hidden = $("#export").disabled = false;
      $("#result").classList.remove("stale");
      $("#result").dataset.precision = event.precision;
    });
    showControls();
  });
}

/** Explains a refused value at its control, and goes back to the changes without it. */
function refuse({ control, message }, latest) {
  if (!state.changes.has(control)) throw new Error(message);
  controls.refusals.set(control, { value: state.changes.get(control), message });
  if (!controls.isShown(control)) notify("bad", [`${control} was taken out of your changes: ${message}`]);
  if (latest?.control === control && latest.before !== undefined) state.changes.set(control, latest.before);
  else state.changes.delete(control);
  writeAddress();
  forecast();
}

async function tune() {
  if ($("#tune").textContent !== "Tune") return forecast();
  notify(null);
  setChildren($("#tune"), "Stop tuning");
  await run("tune", "Tuning", (event) => {
    if (event.event === "refused") return refuse(event);
    notify(event.met ? "good" : "warning", event.sentences);
    adopt([], event.edits);
  });
}

function fail(error) {
  setChildren($("#tune"), "Tune");
  notify("bad", [error.message], html("button", { class: "small", onclick: () => (notify(null), forecast()) }, "Run again"));
}

function notify(tone, [first, ...rest] = [], action = html("button", { class: "small", onclick: () => notify(null) }, "Dismiss")) {
  setChildren($("#notice"), tone && html("div", { class: `finding ${tone}` },
    html("div", { class: "section-head" }, html("b", {}, first), action),
    rest.length > 0 && html("ul", {}, rest.map((sentence) => html("li", {}, sentence)))));
}

function showProgress(stage, share) {
  const isRough = shown?.precision === "rough" && !$("#result").classList.contains("stale");
  const text = stage === null ? "" : `${isRough ? "A rough result. " : ""}${stage}…`;
  if ($("#status").textContent !== text) setChildren($("#status"), text);
  $("#progress").hidden = stage === null;
  $("#progress").setAttribute("aria-valuenow", Math.round((share ?? 1) * 100));
  $("#progress div").style.width = `${Math.max(share, 0.02) * 100}%`;
}

function showConditions() {
  const start = setup.captured_at_s === null ? "midnight today" : `the capture, ${format.stamp(clock.startMs)}`;
  const tables = `${setup.tables.length} ${setup.tables.length === 1 ? "table" : "tables"}`;
  setChildren($("#conditions"), `PostgreSQL ${setup.postgres}, ${tables}`, shown && `, ${format.duration(shown.duration_s)} from ${start}`);
}

function showControls() {
  const table = chosenTable();
  const isTable = state.panel === "table" && table !== undefined;
  $("#show-server").setAttribute("aria-pressed", !isTable);
  $("#show-table").setAttribute("aria-pressed", isTable);
  setChildren($("#show-table"), "Table: ", table?.name);
  $("#table-choice").hidden = !isTable || setup.tables.length < 2;
  $("#table-choice").value = setup.tables.indexOf(table);
  controls.show(isTable ? table : null);

  const remove = (control) => () => (change(control, null, true), $("#results").focus({ preventScroll: true }));
  const chips = [...state.changes].map(([control, value]) =>
    html("li", { class: "chip" }, `${control} = `, html("b", {}, value),
      controls.needsRestart(control) && html("span", { class: "tag restart" }, "restart"),
      html("button", { "aria-label": `Undo ${control}`, title: "Undo", onclick: remove(control) }, "×")));
  const undoAll = html("button", { id: "reset", class: "link", onclick: () => (notify(null), replaceChanges([])) }, "Undo all");
  setChildren($("#changes"), chips.length
    ? [chips, html("li", {}, undoAll)]
    : html("li", { class: "faint" }, "This is the server as it is. Change a control to compare, or press Tune."));
}

/** Draws the chosen table's charts and the server's. `showRest` is called at the same instant, so nothing disagrees. */
async function showTable(showRest) {
  const [request, table, result] = [++chartRequests, chosenTable(), shown];
  const definitions = await get(`results/${result.id}/charts/${chosenPosition()}`);
  if (result === shown) showRest?.();
  if (request !== chartRequests) return;
  if (state.zoom?.[0] >= clock.end()) clock.zoomTo(null);
  const error = result.tables.at(-1)[chosenPosition()]?.sampling_error;
  const sampling = error > 0 && `; sampled, so within about ${Math.ceil(error * 100)}%`;
  setChildren($("#table-title"), table?.name, " ", table && html("span", { class: "faint" }, `${table.rows} rows`, sampling));
  $("#unzoom").hidden = !state.zoom;
  for (const [title, chart] of charts) chart.element.hidden = !definitions.some((definition) => definition.title === title);
  showCharts(definitions);
  tableList.show(result, table);
}

function showCharts(definitions) {
  for (const definition of definitions) {
    if (!charts.has(definition.title)) {
      charts.set(definition.title, new Chart(clock));
      $(definition.of_table ? "#table-charts" : "#server-charts").append(charts.get(definition.title).element);
    }
    charts.get(definition.title).show(definition);
  }
}

document.title = `${safe(setup.title)} · vacsim explore`;
setChildren($("#title"), setup.title);
setChildren($("#table-choice"), setup.tables.map((table, position) => html("option", { value: position }, table.name)));
setUpExport(setup, () => shown);
for (const panel of ["server", "table"]) {
  $(`#show-${panel}`).addEventListener("click", () => {
    state.panel = panel;
    writeAddress();
    showControls();
  });
}
$("#show-table").hidden = setup.tables.length === 0;
$("#table-choice").addEventListener("change", (event) => chooseTable(setup.tables[event.target.value]));
$("#other-table").hidden = setup.tables.length < 2;
$("#other-table").addEventListener("click", () => {
  $("#table-list").scrollIntoView();
  $("#find-table").focus();
});
$("#find-control").addEventListener("input", showControls);
$("#tune").addEventListener("click", tune);
$("#unzoom").addEventListener("click", () => clock.zoomTo(null));
// Following the link would replace the state in the address.
$("#skip").addEventListener("click", (event) => (event.preventDefault(), $("#results").focus()));
addEventListener("popstate", () => {
  readAddress();
  controls.refusals.clear();
  notify(null);
  forecast();
});
readAddress();
showConditions();
forecast();
