// Where the axes of a chart have their ticks.

import * as format from "./format.js";

const DAY_S = 86400;
const STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, ...[1, 2, 3, 7, 14, 30, 60, 90, 180, 365].map((days) => days * DAY_S)];

/** From 0 to the first round figure that is at least `top`. Bytes are round in powers of 1024. */
export function valueTicks(top, unit) {
  if (unit === "share") return [0, 0.25, 0.5, 0.75, 1];
  const scale = unit.startsWith("bytes") && top > 1 ? 1024 ** Math.floor(Math.log2(top) / 10) : 1;
  const least = Math.max(top / 5, 1) / scale;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].find((digit) => digit * decade >= least) * decade * scale;
  return Array.from({ length: Math.max(Math.ceil(top / step), 1) + 1 }, (_, tick) => tick * step);
}

/** Round times, each as its second and its label: of the server's clock, or since the start if `startMs` is null. */
export function timeTicks(startMs, [from, to], most) {
  const least = (to - from) / most;
  const step = STEPS_S.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY_S) * DAY_S;
  const startS = (startMs ?? 0) / 1000;
  const label = (second) => {
    if (startMs === null) return format.elapsed(second);
    const write = (startS + second) % DAY_S === 0 ? format.day : step < 60 ? format.second : format.minute;
    return write((startS + second) * 1000);
  };
  const ticks = [];
  for (let second = Math.ceil((startS + from) / step) * step - startS; second <= to; second += step) ticks.push([second, label(second)]);
  return ticks;
}
