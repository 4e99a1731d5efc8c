// What is wrong and what to do, the headline figures, the dated list and the notes of a result.

import { $, html, preformatted, prose, setChildren } from "./dom.js";
import { duration, sentenceCase } from "./format.js";

const FATES = { new: "New", remains: "Remains", cured: "Cured" };
const MAX_NAMES = 3;
/** The lines of the dated list that are always shown, apart from those of trouble. */
const FIRST_DATES = 4;

/** By kind and severity, the findings that the user has opened or closed. Otherwise the worst is open. */
const toggled = new Map();
let showsAllDates = false;

/** The tables that a remaining finding has left or reached. */
function moved(tone, words, names) {
  const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : "";
  return names.length > 0 && html("b", { class: tone }, `${words} ${names.slice(0, MAX_NAMES).join(", ")}${more}. `);
}

function trialButton(trial, onTry) {
  const words = [...trial.undo.map((control) => `undo ${control}`), ...trial.set.map(({ control, value }) => `${control} = ${value}`)];
  return html("button", { class: "small trial", onclick: () => onTry(trial) }, words.join(", "));
}

function finding(entry, position, onTry) {
  const isCured = entry.fate === "cured";
  const part = (title, ...lines) => lines.length > 0 && [html("dt", {}, title), lines.map((line) => html("dd", {}, line))];
  const key = `${entry.kind} ${entry.severity}`;
  const open = toggled.get(key) ?? (position === 0 && !isCured);
  const evidence = html("dl", {}, part("When", ...[entry.when].filter(Boolean)), part("Evidence", ...entry.evidence.map(prose)), part("SQL", ...entry.sql.map(preformatted)));
  const element = html("details", { class: `finding ${isCured ? "good" : entry.severity}`, "data-kind": entry.kind, "data-fate": entry.fate, open },
    html("summary", { onclick: () => toggled.set(key, !element.open) },
      html("span", { class: "badge" }, [FATES[entry.fate], !isCured && entry.severity].filter(Boolean).join(": ")),
      html("b", {}, entry.title), " ",
      moved("good", "Cured on", entry.cured_tables), moved("bad", "New on", entry.new_tables),
      html("span", { class: "symptom" }, isCured && "Before: ", entry.symptom)),
    html("dl", {}, part("Cause", prose(entry.cause)), !isCured && part("What to do", prose(entry.remedy)), part("Try it", ...entry.trials.map((trial) => trialButton(trial, onTry)))),
    html("details", { class: "evidence" }, html("summary", {}, entry.sql.length ? "Evidence and SQL" : "Evidence"), evidence));
  return element;
}

const remark = ({ title, severity, text }) =>
  html("p", { class: `finding remark ${severity ?? ""}` }, html("span", { class: "badge" }, severity ? `${title}: ${severity}` : title), text);

/** It is green only if nothing else on the page is trouble. */
function noFindings(result) {
  const isTroubleAhead = [...result.remarks, ...result.timeline].some((it) => it.severity);
  return html("p", { id: "no-findings", class: isTroubleAhead ? "finding" : "finding good" },
    html("b", {}, "No findings"), ` in the ${duration(result.duration_s)} simulated.`, isTroubleAhead && " Trouble comes later; see what happens when.");
}

function figure({ metric, label, values, better, change }) {
  return html("div", { class: "figure", "data-metric": metric },
    html("span", {}, label),
    html("strong", {}, values.at(-1)),
    values.length > 1 && html("span", {},
      change && [html("b", { class: { true: "good", false: "bad" }[better] }, change), ", "],
      values[0] === values[1] ? "no change" : `was ${values[0]}`));
}

function showTimeline(timeline) {
  const lines = timeline.filter((line, at) => showsAllDates || at < FIRST_DATES || line.severity);
  const line = ({ when, what, severity, is_after_end }) => [
    html("dt", {}, sentenceCase(when)),
    html("dd", { class: severity }, severity && html("span", { class: "badge" }, severity), what, is_after_end && html("span", { class: "tag" }, "after the run")),
  ];
  const more = html("button", { class: "link", onclick: () => ((showsAllDates = true), showTimeline(timeline)) }, `Show all ${timeline.length}`);
  $("#timeline").hidden = timeline.length === 0;
  setChildren($("#timeline dl"), lines.map(line), lines.length < timeline.length && html("dd", {}, more));
}

/** `onTry(trial)` is called to try a remedy. */
export function showResult(result, onTry) {
  const [troubles, others] = [true, false].map((isTrouble) => result.remarks.filter((it) => Boolean(it.severity) === isTrouble).map(remark));
  const findings = result.findings.map((entry, position) => finding(entry, position, onTry));
  const standing = result.findings.filter((entry) => entry.fate !== "cured").length;
  setChildren($("#findings"), findings.slice(0, standing), troubles, findings.length ? findings.slice(standing) : noFindings(result), others);
  setChildren($("#figures"), result.figures.map(figure));
  showTimeline(result.timeline);
  $("#notes").hidden = result.notes.length === 0;
  setChildren($("#notes summary"), `What this rests on (${result.notes.length})`);
  setChildren($("#notes ul"), result.notes.map((note) => html("li", {}, prose(note))));
}
