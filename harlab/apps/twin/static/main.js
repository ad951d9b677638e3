// Follows the server's events, and writes them into the page.

import { colourParts, grade, showFigure } from "./stage.js";

const BANDS = { acceptable: "good", investigate: "fair", "change soon": "poor", "change now": "poor", close: "good", "a little off": "fair", "far off": "poor" };
const PART_ORDER = ["upper arm", "lower arm", "wrist", "neck", "trunk", "legs"];
const find = (selector) => document.querySelector(selector);
let [state, spans] = [{}, []];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Unchanged text is left alone, so that it can be selected and is not read out again.
function write(selector, text) {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

const lastShown = new Map();
function fill(selector, items, elementOf) {
  if (lastShown.get(selector) === JSON.stringify(items)) return;
  lastShown.set(selector, JSON.stringify(items));
  find(selector).replaceChildren(...items.map(elementOf));
}

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const duration = (seconds) =>
  seconds < 10 ? `${seconds.toFixed(1)}\u00a0s` : seconds < 120 ? `${Math.round(seconds)}\u00a0s` : `${(seconds / 60).toFixed(1)}\u00a0min`;
function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((part) => Math.floor(Math.abs(part)));
  const padded = (part) => String(part).padStart(2, "0");
  return `${seconds < 0 ? "−" : ""}${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(rest)}`;
}

function tile(id, value, line, className = "") {
  write(`#${id} b`, value);
  write(`#${id} p`, line);
  find(`#${id} b`).className = className;
}

function showStatus(status) {
  document.body.dataset.status = status;
  const words = {
    waiting: "Waiting for the first signal",
    live: state.can_repeat ? "Playing" : "Live",
    gone: `No signal for ${state.silence < 120 ? `${state.silence} s` : duration(state.silence ?? 0)}`,
    ended: "Ended",
    stopped: "No connection to harlab",
  };
  write("#status", words[status]);
  document.title = `${words[status]} · harlab twin`;
  find("#again").hidden = status !== "ended" || !state.can_repeat;
}

function showActivity({ activity, named_by: namedBy, time }) {
  if (!activity) return tile("activity", "–", namedBy === null && time !== null ? "To name the activity, give --model." : "None at the moment.");
  const sure = namedBy === "model" ? `The model is ${Math.round(100 * activity.confidence)}% sure.` : "By the recording's labels.";
  const label = activity.label === "null" ? "no work" : activity.label;
  tile("activity", label, `For ${duration(Math.max(0, time - activity.start))}. ${sure}`);
}

function showRepetitions({ repetitions, named_by: namedBy }) {
  if (!repetitions) return tile("repetitions", "–", "None counted yet.");
  const rate = repetitions.per_minute ? `, now ${Math.round(repetitions.per_minute)} a minute` : "";
  tile("repetitions", `${repetitions.count}`, `${namedBy ? "In this activity" : "Since the start"}${rate}.`);
}

function showCycle({ cycles, named_by: namedBy }) {
  if (!cycles?.last) return tile("cycle", "–", namedBy === null ? "Cycles need named activities." : "No whole cycle yet.");
  const reference = cycles.reference ? `, reference ${duration(cycles.reference)}` : "";
  tile("cycle", duration(cycles.last), `From one “${cycles.step}” to the next. Mean ${duration(cycles.mean)}${reference}. This is cycle ${cycles.begun}.`);
}

function partRow(part) {
  const bar = Object.assign(element("progress", grade(part)), { max: part.highest, value: part.score ?? 0, ariaHidden: true });
  const score = part.score === null ? "not seen" : `${part.score} of ${part.highest}`;
  return element("li", "", element("span", "", capital(part.name)), bar, element("span", "", score));
}

function showPosture({ rula, has_figure: hasFigure, assumed }) {
  find("#stage").hidden = hasFigure === false;
  find("#parts").hidden = !rula;
  colourParts(rula?.parts ?? []);
  if (!rula) return tile("rula", "–", hasFigure === false ? "RULA and the figure need a skeleton." : "No trunk and arm are seen.");
  tile("rula", `${rula.level} of 7`, `${capital(rula.meaning)}.`, BANDS[rula.band]);
  const place = ({ name }) => PART_ORDER.findIndex((part) => name.endsWith(part));
  fill("#parts ul", rula.parts.toSorted((one, other) => place(one) - place(other)), partRow);
  const names = new Intl.ListFormat("en-GB").format(rula.muscle_use.map((part) => `the ${part === "body" ? "trunk" : part}`));
  const used = names ? `Repeated or held work adds a point for ${names}. ` : "";
  write("#parts .hint", `1 is a relaxed posture. ${used}Assumed: ${assumed}. RULA is a screening aid, and no diagnosis.`);
}

function spanRow({ label, start, end, score, band, repetitions, per_minute: rate, advice, reason }) {
  const counted = repetitions ? `, ${repetitions} repetitions${rate ? ` at ${Math.round(rate)} a minute` : ""}` : "";
  const what = element("div", "what", element("b", "", label), element("p", "hint", `At ${clock(start)}, for ${duration(end - start)}${counted}`));
  if (!state.has_references) return element("li", "", what);
  const lines = score === null ? [`No score: ${reason}`] : advice.length ? advice : ["No single measure stands out"];
  const sentences = lines.map((line) => element("p", "", `${capital(line)}.`));
  return element("li", "", what, element("div", `score ${BANDS[band] ?? ""}`, score === null ? "" : `${Math.round(score)} (${band})`), element("div", "advice", ...sentences));
}

function showSpans() {
  const meaning = state.has_references
    ? "A score runs from 0 to 100 and says how close the work is to the reference. A good reference gets about 80."
    : "For scores and advice, give --reference.";
  const needs = "Work is cut into spans, and scored, only with --model.";
  write("#finished > .hint", state.named_by === null ? needs : `${spans.length ? "The latest first." : "Nothing is finished yet."} ${meaning}`);
  fill("#finished ol", spans, spanRow);
}

const events = new EventSource("events");
events.addEventListener("figure", ({ data }) => showFigure(JSON.parse(data)));
events.addEventListener("spans", ({ data }) => {
  spans = JSON.parse(data);
  showSpans();
});
events.addEventListener("state", ({ data }) => {
  state = JSON.parse(data);
  showStatus(state.status);
  const parts = [capital(state.source), state.time != null && clock(state.time), state.recording && `recording to ${state.recording}`];
  write("#source", parts.filter(Boolean).join(" · "));
  fill("#notes", state.notes, (note) => element("p", "", note));
  for (const show of [showActivity, showRepetitions, showCycle, showPosture, showSpans]) show(state);
});
events.onerror = () => showStatus("stopped");
find("#again").onclick = () => fetch("again", { method: "POST" });
