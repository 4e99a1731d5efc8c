// Figures and times as people read them, in the units of the command line's reports.

const digits = (value) => String(+value.toPrecision(3));

function scaled(value, base, names) {
  const power = names.findIndex((_, power) => value / base ** power < 999.5 || power === names.length - 1);
  return digits(value / base ** power) + names[power];
}

export const count = (value) =>
  value >= 999.5 && value < 9999.5 ? Math.round(value).toLocaleString("en") : scaled(value, 1000, ["", "k", "M", "B", "T"]);

export const bytes = (value) => scaled(Math.round(value), 1024, [" B", " kB", " MB", " GB", " TB"]);

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return seconds < 0.001 ? "<1 ms" : `${Math.round(seconds * 1000)} ms`;
  if (seconds < 119.5) return `${digits(seconds)} s`;
  const [unit, name] = seconds < 7170 ? [60, "min"] : seconds < 172620 ? [3600, "h"] : [86400, "d"];
  return `${+(seconds / unit).toFixed(seconds / unit < 99.95 ? 1 : 0)} ${name}`;
}

function share(value) {
  const percent = value * 100;
  if (percent >= 1e-9 && percent < 0.05) return "<0.1%";
  return percent >= 99.5 && percent < 99.999999 ? ">99%" : `${+percent.toFixed(percent < 9.95 ? 1 : 0)}%`;
}

export const byUnit = {
  count,
  bytes,
  seconds: duration,
  share,
  bytes_per_second: (value) => `${bytes(value)}/s`,
};

/** A round time since the start, in its largest unit and what is left over. */
export function elapsed(seconds) {
  const parts = [[86400, Infinity, "d"], [3600, 24, "h"], [60, 60, "min"], [1, 60, "s"]].map(([size, most, name]) => [Math.floor(seconds / size) % most, name]);
  return parts.filter(([amount]) => amount > 0).map((part) => part.join(" ")).join(" ") || "0";
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A name such as vacuum_cost_limit at the start stays as it is. */
export const sentenceCase = (text) => text.replace(/^[a-z](?=[a-z]*([ ,]|$))/, (letter) => letter.toUpperCase());

/** These take what the server's clock shows as if it were UTC. */
const dates = (options) => new Intl.DateTimeFormat("en-GB", { ...options, timeZone: "UTC" }).format;
export const day = dates({ month: "short", day: "numeric" });
export const minute = dates({ hour: "2-digit", minute: "2-digit" });
export const second = dates({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const moment = dates({ weekday: "short", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

const SIZES = {
  us: 0.001, ms: 1, s: 1e3, min: 6e4, h: 36e5, d: 864e5,
  b: 1, kb: 2 ** 10, "8kb": 2 ** 13, mb: 2 ** 20, gb: 2 ** 30, tb: 2 ** 40,
};

/** A setting's value on a scale on which values compare. `unit` is what a bare number counts. */
export function magnitude(text, unit) {
  const written = /[a-z]*$/.exec(text.toLowerCase())[0];
  return parseFloat(text.replaceAll("_", "")) * (SIZES[written || unit.toLowerCase()] ?? 1);
}
