// What the page says about its own work: progress, a failure, and a message such as tuning's verdict.

import { $, html, prose, setChildren } from "./dom.js";

function card(tone, title, action, sentences = []) {
  return html("div", { class: `finding ${tone}` },
    html("div", { class: "section-head" }, html("b", {}, title), action),
    sentences.length > 0 && html("ul", {}, sentences.map((sentence) => html("li", {}, prose(sentence)))));
}

export const clearNotice = () => setChildren($("#notice"));

export function notify(tone, title, sentences) {
  setChildren($("#notice"), card(tone, title, html("button", { class: "small", onclick: clearNotice }, "Dismiss"), sentences));
  $("#results").scrollTop = 0;
}

/** It stays in sight however far the results are scrolled. Without a message it goes. */
export function showFailure(message, onRetry) {
  setChildren($("#failure"), message && card("critical", message, html("button", { class: "small", onclick: onRetry }, "Run again")));
}

/** With null, nothing is going on. */
export function showProgress(stage, share) {
  const text = stage === null ? "" : `${stage}…`;
  if ($("#status").textContent !== text) setChildren($("#status"), text);
  $("#progress").hidden = stage === null;
  $("#progress").setAttribute("aria-valuenow", Math.round((share ?? 1) * 100));
  $("#progress div").style.width = `${Math.max(share, 0.02) * 100}%`;
}
