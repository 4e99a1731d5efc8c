// The time that all charts share: its extent, the zoom and the cursor. Seconds count from the start of the run.

import * as format from "./format.js";
import { state, writeAddress } from "./state.js";

export class Clock {
  charts = new Set();
  end = 1;

  /** `onZoom` is called when the span has changed. */
  constructor(setup, onZoom) {
    /** What the server's clock shows at the start; null without a date. */
    this.startMs = setup.start && setup.start.local_s * 1000;
    this.first = setup.past?.first_s ?? 0;
    this.onZoom = onZoom;
  }

  span() {
    return state.zoom ?? [this.first, this.end];
  }

  /** With null, it shows all. */
  zoomTo(span) {
    state.zoom = span;
    writeAddress();
    this.charts.forEach((chart) => chart.draw());
    this.onZoom();
  }

  /** Zooms to a length around a second, as far as that lies within the whole. */
  zoomAround(middle, length) {
    const from = Math.min(Math.max(middle - length / 2, this.first), this.end - length);
    this.zoomTo(length < this.end - this.first ? [from, from + length] : null);
  }

  /** Only the chart that is pointed at shows its values. */
  pointAt(second, source) {
    this.charts.forEach((chart) => chart.point(second, chart === source));
  }

  describe(second) {
    const since = second < 0 ? `${format.duration(-second)} before the start` : `after ${format.duration(second)}`;
    return this.startMs === null ? since : `${format.moment(this.startMs + second * 1000)}, ${since}`;
  }
}
