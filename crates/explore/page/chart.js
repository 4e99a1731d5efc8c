// A chart of the catalogue, in SVG. All charts share one clock.

import { timeTicks, valueTicks } from "./axes.js";
import { html, setChildren, svg } from "./dom.js";
import * as format from "./format.js";

const MARGIN = { left: 66, right: 14, top: 18, bottom: 24 };
const HEIGHT = 200;
const TICK_SPACING = 76;
/** Room for a letter of a label, and for a line of one. */
const [LETTER, LINE] = [6.4, 13];
const MIN_DRAG = 6;
/** A zoom keeps at least this many samples in sight. */
const MIN_SAMPLES = 4;
const SIDE_NAMES = { baseline: "As it is", variant: "Changed" };

/** The position of the point that is nearest to a second. */
function nearest(points, second) {
  const after = points.findIndex(([time]) => time >= second);
  if (after < 0) return points.length - 1;
  return after > 0 && second - points[after - 1][0] < points[after][0] - second ? after - 1 : after;
}

/** A straight line of two points has a value anywhere between them, and any other at its samples. */
function valueAt({ points }, second) {
  const [[from, first], [to, last]] = [points[0], points.at(-1)];
  if (second < from || second > to) return null;
  return points.length === 2 ? first + ((last - first) * (second - from)) / (to - from || 1) : points[nearest(points, second)][1];
}

export class Chart {
  second = null;

  constructor(clock) {
    this.clock = clock;
    this.caption = html("figcaption");
    this.plot = svg("svg", { height: HEIGHT, "aria-hidden": "true" });
    this.notes = html("p", { class: "notes" });
    this.tooltip = html("div", { class: "tooltip", "aria-live": "polite" });
    this.element = html("figure", { tabindex: 0, "aria-describedby": "chart-help" }, this.caption, this.plot, this.notes, this.tooltip);
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.element.addEventListener("blur", () => clock.pointAt(null));
    this.listenToPointer();
    new ResizeObserver(() => this.plot.clientWidth !== this.width && this.draw()).observe(this.plot);
    clock.charts.add(this);
  }

  show(graph, isChanged) {
    this.graph = graph;
    const side = (line) => (["seen", "expected"].includes(line.role) ? "past" : isChanged ? ["baseline", "variant"][line.side] : "only");
    const parts = graph.lines.filter((line) => line.role === "part");
    this.lines = graph.lines.filter((line) => line.points.length > 0).map((line) => ({ ...line, side: side(line), style: `${side(line)} ${line.role} part-${parts.indexOf(line)}` }));
    /** The times at which there are values to read. */
    const sampled = [this.lines.find((line) => line.role === "seen"), this.lines.findLast((line) => line.role === "main")];
    this.samples = sampled.flatMap((line) => line?.points ?? []);
    const keys = new Map(this.lines.filter((line) => line.role !== "limit").sort((a, b) => (b.role === "main") - (a.role === "main")).map((line) => [line.label, line]));
    this.element.dataset.subject = graph.subject;
    setChildren(this.caption, html("b", {}, graph.title), [...keys].map(([label, line]) => html("span", { class: `key ${line.style}` }, label)));
    setChildren(this.notes, graph.notes.join(" "));
    this.draw();
  }

  /** A chart without a past does not leave room for one. */
  span() {
    const [from, to] = this.clock.span();
    return [to > 0 && this.samples[0]?.[0] >= 0 ? Math.max(from, 0) : from, to];
  }

  x(second) {
    const [from, to] = this.span();
    return MARGIN.left + ((second - from) / (to - from)) * (this.width - MARGIN.left - MARGIN.right);
  }

  y(value) {
    return HEIGHT - MARGIN.bottom - (value / this.top) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  }

  secondAt(event) {
    const [from, to] = this.span();
    const share = (event.clientX - this.plot.getBoundingClientRect().left - MARGIN.left) / (this.width - MARGIN.left - MARGIN.right);
    return from + Math.min(Math.max(share, 0), 1) * (to - from);
  }

  /** One point beyond each end lets a line run to the edge. */
  visible(points) {
    const [from, to] = this.span();
    if (!(points[0]?.[0] < to && points.at(-1)[0] > from)) return [];
    return points.slice(Math.max(nearest(points, from) - 1, 0), nearest(points, to) + 2);
  }

  draw() {
    this.width = this.plot.clientWidth;
    if (!this.graph || !this.width) return;
    const values = this.lines.flatMap((line) => [...this.visible(line.points), ...this.visible(line.band)].map((point) => point.at(-1)));
    const ticks = valueTicks(values.reduce((top, value) => Math.max(top, value), 0), this.graph.unit);
    this.top = ticks.at(-1);
    const [left, right, bottom] = [MARGIN.left, this.width - MARGIN.right, HEIGHT - MARGIN.bottom];
    const pastWidth = Math.min(this.x(0), right) - left;
    this.cursor = svg("g", { class: "cursor" });
    this.selection = svg("rect", { class: "selection", y: MARGIN.top, height: bottom - MARGIN.top, width: 0 });
    setChildren(this.plot,
      pastWidth > 0 && svg("rect", { class: "bygone", x: left, y: MARGIN.top, width: pastWidth, height: bottom - MARGIN.top }),
      ticks.map((tick) => [
        svg("line", { class: "grid", x1: left, x2: right, y1: this.y(tick), y2: this.y(tick) }),
        svg("text", { x: left - 8, y: this.y(tick) + 4, "text-anchor": "end" }, tick ? format.byUnit[this.graph.unit](tick) : "0"),
      ]),
      timeTicks(this.clock.startMs, this.span(), (right - left) / TICK_SPACING).map(([second, label]) => [
        svg("line", { class: "grid", x1: this.x(second), x2: this.x(second), y1: bottom, y2: bottom + 4 }),
        svg("text", { x: Math.min(this.x(second), this.width - (label.length * LETTER) / 2 - 4), y: bottom + 17, "text-anchor": "middle" }, label),
      ]),
      // An inner svg clips what lies outside the zoom.
      svg("svg", { x: left, width: right - left, height: HEIGHT, viewBox: `${left} 0 ${right - left} ${HEIGHT}` }, this.lines.map((line) => this.shape(line))),
      values.length === 0 && svg("text", { x: (left + right) / 2, y: HEIGHT / 2, "text-anchor": "middle" }, "Only the forecast has this."),
      this.labels(), this.selection, this.cursor);
    this.point(this.second, this.hasTooltip);
  }

  shape(line) {
    const path = (pairs) => pairs.map(([second, value]) => `${this.x(second).toFixed(1)},${this.y(value).toFixed(1)}`).join(" ");
    const [points, band] = [this.visible(line.points), this.visible(line.band)];
    const outline = [...band.map(([second, , high]) => [second, high]), ...band.reverse()];
    const end = line.role === "expected" && points.at(-1);
    return svg("g", { class: line.style },
      band.length > 0 && svg("polygon", { class: "band", points: path(outline) }),
      svg("polyline", { points: path(points) }),
      end && svg("circle", { cx: this.x(end[0]), cy: this.y(end[1]), r: 2.5 }));
  }

  /** The markers and the names of the limits. A label is left out where it would run into another. */
  labels() {
    const [[from, to], right, taken] = [this.span(), this.width - MARGIN.right, []];
    const label = (text, x, y) => {
      const width = text.length * LETTER;
      const left = Math.max(Math.min(x, right - width), MARGIN.left);
      if (left + width > right + 1 || taken.some((it) => left < it.right && it.left < left + width && Math.abs(it.y - y) < LINE)) return null;
      taken.push({ left, right: left + width, y });
      return svg("text", x === right ? { class: "label", x, y, "text-anchor": "end" } : { class: "label", x: left, y }, text);
    };
    const start = from < 0 ? [{ at_s: 0, label: "forecast →" }] : [];
    const markers = [...start, ...this.graph.markers].filter(({ at_s }) => at_s >= from && at_s <= to).map(({ at_s, label: text }) => [
      svg("line", { class: "marker", x1: this.x(at_s), x2: this.x(at_s), y1: MARGIN.top - 3, y2: HEIGHT - MARGIN.bottom }),
      label(text, this.x(at_s), MARGIN.top - 6),
    ]);
    const limits = this.lines.filter((line) => line.role === "limit" && this.visible(line.points).length > 0).reverse();
    const named = limits.filter((line, at) => limits.findIndex((it) => it.label === line.label) === at);
    return [markers, named.map((line) => label(line.label, right, this.y(this.visible(line.points).at(-1)[1]) - 4))];
  }

  /** Marks the sample nearest to a second; null clears the mark. */
  point(second, hasTooltip) {
    Object.assign(this, { second, hasTooltip });
    if (!this.cursor) return;
    const [[from, to], show] = [this.span(), format.byUnit[this.graph.unit]];
    const time = second === null || second < from ? NaN : this.samples[nearest(this.samples, second)]?.[0];
    const read = time >= from && time <= to ? this.lines.map((line) => ({ line, value: valueAt(line, time) })).filter(({ value }) => value !== null) : [];
    const leading = read.filter(({ line }) => ["main", "seen", "expected"].includes(line.role));
    setChildren(this.cursor, read.length > 0 && [
      svg("line", { x1: this.x(time), x2: this.x(time), y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom }),
      leading.map(({ line, value }) => svg("circle", { class: line.style, cx: this.x(time), cy: this.y(value), r: 3.5 })),
    ]);
    const row = ({ line, value }) => {
      const [, low, high] = line.band[nearest(line.band, time)] ?? [];
      const others = read.filter((it) => it.line.side === line.side && !leading.includes(it)).map((it) => `${it.line.label} ${show(it.value)}`);
      const details = [low < high && `range ${show(low)} to ${show(high)}`, ...others].filter(Boolean);
      return html("div", { class: `key ${line.style}` }, SIDE_NAMES[line.side] ?? format.sentenceCase(line.label), " ",
        html("b", {}, show(value)), details.length > 0 && html("span", { class: "faint" }, ` (${details.join("; ")})`));
    };
    const reach = (to - from) / 100;
    const marked = this.graph.markers.filter(({ at_s }) => Math.abs(at_s - second) <= reach).map(({ label }) => html("div", {}, label));
    setChildren(this.tooltip, read.length > 0 && hasTooltip && [html("div", { class: "faint" }, this.clock.describe(time)), leading.map(row), marked]);
  }

  zoomTo(from, to) {
    const at = nearest(this.samples, (from + to) / 2);
    const [first, last] = [Math.max(at - MIN_SAMPLES / 2, 0), Math.min(at + MIN_SAMPLES / 2, this.samples.length - 1)];
    this.clock.zoomAround((from + to) / 2, Math.max(to - from, this.samples[last][0] - this.samples[first][0]));
  }

  listenToPointer() {
    let anchor = null;
    const endDrag = () => {
      anchor = null;
      this.selection.setAttribute("width", 0);
    };
    this.plot.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      anchor = this.secondAt(event);
      this.plot.setPointerCapture(event.pointerId);
      this.clock.pointAt(anchor, this);
    });
    this.plot.addEventListener("pointermove", (event) => {
      const second = this.secondAt(event);
      this.clock.pointAt(second, this);
      if (anchor === null) return;
      this.selection.setAttribute("x", this.x(Math.min(anchor, second)));
      this.selection.setAttribute("width", Math.abs(this.x(second) - this.x(anchor)));
    });
    this.plot.addEventListener("pointerup", (event) => {
      const ends = [anchor ?? this.secondAt(event), this.secondAt(event)].sort((a, b) => a - b);
      endDrag();
      if (this.x(ends[1]) - this.x(ends[0]) >= MIN_DRAG) this.zoomTo(...ends);
    });
    this.plot.addEventListener("pointercancel", endDrag);
    this.plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.clock.pointAt(null));
    this.plot.addEventListener("dblclick", () => this.clock.zoomTo(null));
  }

  onKey(event) {
    const [from, to] = this.span();
    const second = this.second ?? (from + to) / 2;
    const moveTo = (at) => {
      const [time] = this.samples[Math.min(Math.max(at, 0), this.samples.length - 1)];
      const beyond = Math.min(time - from, 0) + Math.max(time - to, 0);
      if (beyond) this.zoomTo(from + beyond, to + beyond);
      this.clock.pointAt(time, this);
    };
    const zoom = (factor) => this.zoomTo(second - (second - from) * factor, second + (to - second) * factor);
    const stride = event.shiftKey ? 20 : 1;
    const action = {
      ArrowLeft: () => moveTo(nearest(this.samples, second) - stride),
      ArrowRight: () => moveTo(Math.max(nearest(this.samples, second) + stride, this.samples.findIndex(([time]) => time > second))),
      Home: () => moveTo(0),
      End: () => moveTo(this.samples.length),
      "+": () => zoom(0.5),
      "=": () => zoom(0.5),
      "-": () => zoom(2),
      0: () => this.clock.zoomTo(null),
      Escape: () => this.clock.pointAt(null),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}
