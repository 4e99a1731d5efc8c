// The chosen table: its charts and the server's, what its statements pay, and its earlier forecasts.

import { Chart } from "./chart.js";
import { Clock } from "./clock.js";
import { $, dataTable, html, setChildren } from "./dom.js";
import * as format from "./format.js";
import { state, writeAddress } from "./state.js";
import { comparedFigure } from "./tables.js";

export class Detail {
  /** By place and title. A chart is kept from one result to the next, so that it keeps the focus. */
  charts = new Map();

  /** `onReload()` is called when other charts are needed. */
  constructor(setup, onReload) {
    this.setup = setup;
    this.clock = new Clock(setup, () => this.showZoom());
    const lengths = setup.past?.lengths ?? [];
    setChildren($("#ahead"), lengths.map(({ length_s }, at) => html("option", { value: at }, `${format.duration(length_s)} ahead`)));
    $("#ahead").addEventListener("change", () => {
      state.ahead = +$("#ahead").value;
      writeAddress();
      onReload();
    });
    $("#unzoom").addEventListener("click", () => this.clock.zoomTo(null));
    $("#zoom-past").addEventListener("click", () => this.clock.zoomTo([this.clock.first, 0]));
    $("#zoom-forecast").addEventListener("click", () => this.clock.zoomTo([0, this.clock.end]));
    $("#zoom-past").hidden = $("#zoom-forecast").hidden = this.clock.first >= 0;
  }

  show(result, table, detail) {
    this.clock.end = result.duration_s || 1;
    if (state.zoom?.[0] >= this.clock.end) this.clock.zoomTo(null);
    const [first, last] = detail.rows.map(format.count);
    const rows = first === last ? `${first} rows` : `${first} rows at the start, ${last} at the end`;
    setChildren($("#table-title"), table?.name, " ", table && html("span", { class: "faint" }, rows));
    const hasBand = detail.table_charts.some((graph) => graph.lines.some((line) => line.band.length > 0));
    setChildren($("#key"),
      result.is_changed && [html("span", { class: "key baseline" }, "As it is"), html("span", { class: "key variant" }, "With your changes")],
      hasBand && html("span", { class: "key range" }, "Range that fits the statistics"));
    const [leading, following] = detail.server_leads ? ["#server", "#table"] : ["#table", "#server"];
    if ($("#both").firstElementChild !== $(leading)) $("#both").append($(following));
    this.showCharts($("#table-charts"), detail.table_charts, result.is_changed);
    this.showCharts($("#server-charts"), detail.server_charts, result.is_changed);
    this.showZoom();
    this.showReview(detail.review);
    showStatements(detail);
  }

  showCharts(place, graphs, isChanged) {
    const charts = graphs.map(({ title }) => {
      const key = `${place.id} ${title}`;
      if (!this.charts.has(key)) this.charts.set(key, new Chart(this.clock));
      return this.charts.get(key);
    });
    const isInPlace = charts.length === place.children.length && charts.every((chart, at) => place.children[at] === chart.element);
    if (!isInPlace) setChildren(place, charts.map((chart) => chart.element));
    charts.forEach((chart, at) => chart.show(graphs[at], isChanged));
  }

  showZoom() {
    $("#unzoom").hidden = !state.zoom;
  }

  showReview(review) {
    $("#review").hidden = !this.setup.past;
    const length = this.setup.past?.lengths[state.ahead];
    $("#ahead").hidden = !this.setup.past?.lengths.length;
    $("#ahead").value = state.ahead;
    setChildren($("#score"), length
      ? `Over all tables, ${length.in_tolerance} of ${length.figures} figures were in tolerance, in ${format.counted(length.forecasts, "forecast")}. Each cell has the forecast, and then what happened.`
      : "No forecast has come due yet. vacsim watch makes one each day, and scores it when its time has passed.");
    const hasSeveral = new Set(review?.rows.map((row) => row.table)).size > 1;
    const held = ({ forecast, observed, is_missed }) => [html("span", { class: "faint" }, `${forecast} → `), html("b", { class: is_missed && "bad" }, observed, is_missed && " (missed)")];
    const row = ({ made, table, figures, after }) => [[made, hasSeveral && `, ${table}`, after && html("div", { class: "faint" }, `Then: ${after}`)], ...figures.map(held)];
    setChildren($("#reviewed"), review && dataTable(["Made", ...review.headings], review.rows.map(row)));
  }
}

function showStatements({ statements, heap_fetch_shares: shares }) {
  $("#cost").hidden = statements.length + shares.length === 0;
  const buffers = (value) => format.count(+value.toFixed(1));
  const hasQueue = statements.some(({ sides }) => sides.some((side) => side?.survives_hold_s));
  const row = ({ what, sides }) => {
    const figure = (key, show, isNeutral) => comparedFigure(sides.map((side) => side?.[key] ?? null), show, isNeutral);
    return [what, figure("buffers_mean", buffers), figure("buffers_peak", buffers), ...(hasQueue ? [figure("survives_hold_s", format.duration, true)] : [])];
  };
  const headings = ["Statement", "Buffers a call, mean", "Buffers a call, peak", ...(hasQueue ? ["Ten times that after a hold of"] : [])];
  setChildren($("#statements"),
    statements.length > 0 && dataTable(headings, statements.map(row)),
    shares.length > 0 && html("p", { class: "aside" }, "Rows that an index-only scan fetches from the heap, on average: ", comparedFigure(shares, format.byUnit.share)));
}
