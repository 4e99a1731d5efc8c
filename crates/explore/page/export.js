// The dialog that turns a result into scripts and files.

import { get } from "./api.js";
import { $, html, preformatted, prose, setChildren } from "./dom.js";
import { state, writeAddress } from "./state.js";

const TARGETS = {
  psql: "psql (ALTER SYSTEM)",
  conf: "postgresql.conf",
  rds: "Amazon RDS or Aurora",
  cloudsql: "Google Cloud SQL",
  azure: "Azure Database for PostgreSQL",
  cnpg: "CloudNativePG",
  patroni: "Patroni",
};

function copyable({ title, text }) {
  const block = preformatted(text);
  const copy = async () => {
    const isCopied = await navigator.clipboard.writeText(text).then(() => true, () => false);
    if (!isCopied) getSelection().selectAllChildren(block);
    setChildren(button, isCopied ? "Copied" : "Selected; press Ctrl-C");
  };
  const button = html("button", { class: "small copy", "aria-live": "polite", onclick: copy }, "Copy");
  return html("section", { "aria-label": title }, html("div", { class: "section-head" }, html("h3", {}, title), button), block);
}

function list(title, sentences) {
  return sentences.length > 0 && html("section", { "aria-label": title }, html("h3", {}, title), html("ul", {}, sentences.map((it) => html("li", {}, prose(it)))));
}

/** `currentResult()` gives the result that the page shows. */
export function setUpExport(setup, currentResult) {
  const fill = async () => {
    const [{ id, is_changed }, target] = [currentResult(), $("#target").value];
    $("#save-scenario").href = `results/${id}/scenario.toml`;
    $("#save-report").href = `results/${id}/report/${target}`;
    try {
      const { scripts, left_out, cautions, command, files } = await get(`results/${id}/export/${target}`);
      const nothing = is_changed ? "None of your changes is a setting that a script can make now." : "Nothing is changed, so there is no script. Move a slider, or press Tune.";
      const saves = files.map(({ name, path }) => html("a", { class: "button", href: path, download: name }, `Save ${name}`));
      setChildren($("#scripts"),
        scripts.length === 0 && html("p", { class: "faint" }, nothing),
        list("Not in the scripts", left_out), scripts.map(copyable), list("Before you run them", cautions));
      setChildren($("#command"), copyable({ title: "The same figures on the command line", text: command }),
        saves.length > 0 && html("p", { class: "saves" }, "It reads: ", saves));
    } catch (error) {
      setChildren($("#scripts"), html("p", { class: "error" }, error.message));
      setChildren($("#command"));
    }
  };
  setChildren($("#target"), setup.targets.map((target) => html("option", { value: target }, TARGETS[target] ?? target)));
  $("#target").addEventListener("change", () => {
    state.target = $("#target").value;
    writeAddress();
    fill();
  });
  $("#export").addEventListener("click", async () => {
    $("#target").value = setup.targets.includes(state.target) ? state.target : setup.target;
    await fill();
    if (!$("#export").disabled) $("dialog").showModal();
  });
  $("#close").addEventListener("click", () => $("dialog").close());
}
