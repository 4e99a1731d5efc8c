// What the user has chosen. It lives in the address after #, so a reload, a link and the Back button restore it.

export const state = {
  /** Values by control, the latest change last. */
  changes: new Map(),
  /** The last changes that the server took. Only those reach the address, so a refused value is no step for Back. */
  accepted: new Map(),
  /** The name of the table that is shown; null for the worst. */
  table: null,
  /** Whose controls are shown: "server" or "table". */
  panel: "server",
  /** The first and last second that the charts show; null for all. */
  zoom: null,
  /** Which length of earlier forecasts is drawn, by its position. */
  ahead: 0,
  /** The form of the scripts; null for the scenario's own. */
  target: null,
};

export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  // A table's name may hold "=". Of the values only SQL does, and that has a field of its own.
  const pairs = fields.getAll("set").map((change) => /^(.+)=([^=]*)$/s.exec(change)?.slice(1));
  const [from, to] = /^(-?[\d.]+)-(-?[\d.]+)$/.exec(fields.get("zoom"))?.slice(1).map(Number) ?? [];
  state.changes = new Map(pairs.filter(Boolean));
  if (fields.get("migration")) state.changes.set("migration", fields.get("migration"));
  state.accepted = new Map(state.changes);
  state.table = fields.get("table");
  state.panel = fields.get("panel") === "table" ? "table" : "server";
  state.zoom = to > from ? [from, to] : null;
  state.ahead = Math.max(parseInt(fields.get("ahead")) || 0, 0);
  state.target = fields.get("target");
}

/** With `isStep`, Back returns to what was there before. */
export function writeAddress(isStep = false) {
  const field = ([control, value]) => (control === "migration" ? [control, value] : ["set", `${control}=${value}`]);
  const fields = new URLSearchParams([...state.accepted].map(field));
  if (state.table !== null) fields.set("table", state.table);
  if (state.panel !== "server") fields.set("panel", state.panel);
  if (state.zoom) fields.set("zoom", state.zoom.map((second) => +second.toFixed(2)).join("-"));
  if (state.ahead) fields.set("ahead", state.ahead);
  if (state.target) fields.set("target", state.target);
  const hash = String(fields) && `#${fields}`;
  if (hash !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", location.pathname + hash);
}

/** Takes the changes as the server has read them. */
export function accept(changes, isStep) {
  const isSame = changes.size === state.accepted.size && [...changes].every(([control, value]) => state.accepted.get(control) === value);
  Object.assign(state, { changes, accepted: new Map(changes) });
  writeAddress(isStep && !isSame);
}
