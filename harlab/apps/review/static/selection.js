// Choosing what the next key acts on: a span, a suggestion, or any stretch of time.
import { Refusal } from "./api.js";
import { announce, byId, element } from "./dom.js";
import { reveal, seek } from "./navigation.js";
import { fromModel, holds, intersection, MARKS, SHORTEST, SLIVER, unlabelledParts } from "./spans.js";
import { state, update, watch } from "./state.js";
import { between, durationText, lengthOf, rangeText, toMilliseconds } from "./time.js";

export const playhead = () => toMilliseconds(state.time);
export const select = (selection) => update({ selection });
export const selectSpan = (span) => select(span ? { start: span.start, end: span.end, span } : null);
export const selectSuggestion = (row) => select({ start: row.start, end: row.end, suggestion: row });

export function requireSelection() {
  if (state.selection && lengthOf(state.selection) >= SHORTEST / 2) return state.selection;
  throw new Refusal("Select a stretch first: drag across the timeline, or press I at its start and O at its end.");
}

// The selected span, or with nothing selected the one at the playhead.
export const currentSpan = () =>
  state.selection ? state.selection.span : state.spans.findLast((span) => holds(span, state.time));

export function requireSpan() {
  const span = currentSpan();
  if (!span) throw new Refusal("Select a span first: click it, or press ↑ or ↓.");
  return span;
}

// The stretch that is selected and is not a span, if there is one.
const stretch = () =>
  state.selection && !state.selection.span && !("anchor" in state.selection) ? state.selection : null;

export function markStart() {
  const [time, selected] = [playhead(), stretch()];
  if (selected && time < selected.end) select({ ...selected, start: time });
  else select({ start: time, end: time, anchor: time });
}

export function markEnd() {
  const [time, selected] = [playhead(), stretch()];
  if (state.selection && "anchor" in state.selection) select(between(state.selection.anchor, time));
  else if (selected && time > selected.start) select({ ...selected, end: time });
  else select({ start: gapAt(time - SHORTEST).start, end: time });
}

function gapAt(time) {
  const gap = unlabelledParts(state.spans, state.recording).find((part) => part.start <= time && time <= part.end);
  if (!gap) throw new Refusal("The playhead is in a labelled span. Press I to start a new one there.");
  return gap;
}

export const selectGap = () => select(gapAt(state.time));

// Goes to the next of the ordered `ranges` that `counts`: from `current`, or without one from the playhead.
function goToNeighbour(ranges, current, step, noun, counts = () => true) {
  const inDirection = step > 0 ? ranges : [...ranges].reverse();
  const index = inDirection.indexOf(current);
  const isAhead = ({ start, end }) => index >= 0 || (step > 0 ? end > state.time : start < state.time);
  const range = inDirection.slice(index + 1).find((other) => isAhead(other) && counts(other));
  if (!range) throw new Refusal(`There is no ${step > 0 ? "later" : "earlier"} ${noun} in this recording.`);
  reveal(range);
  seek(range.start);
  return range;
}

export const stepSpan = (step) => selectSpan(goToNeighbour(state.spans, state.selection?.span, step, "span"));

// Passes over the suggestions whose time is labelled already.
export function stepSuggestion(step) {
  const isOpen = (row) => unlabelledParts(state.spans, row).length;
  selectSuggestion(goToNeighbour(state.suggestions, state.selection?.suggestion, step, "suggestion", isOpen));
}

export const suggestionText = ({ label, confidence }) =>
  MARKS.includes(label) ? label : `${label} (${Math.round(100 * confidence)}%)`;

// [name, details]
function describe(selection) {
  const when = `${rangeText(selection)}, ${durationText(lengthOf(selection))}`;
  if ("anchor" in selection) return ["Marking", `${when}. O or a class ends it at the playhead.`];
  if (selection.span) {
    const { label, text, model_labelled: _, ...others } = selection.span.values;
    const cells = Object.entries(others)
      .filter(([, value]) => value)
      .map(([column, value]) => `${column}: ${value}`);
    const origin = fromModel(selection.span) && "from the model";
    return [label || "No class", [when, origin, text && `“${text}”`, ...cells].filter(Boolean).join(" · ")];
  }
  const rows = state.suggestions.filter((row) => lengthOf(intersection(row, selection)) > SLIVER);
  const suggested = rows.slice(0, 3).map(suggestionText).join(", ") + (rows.length > 3 ? ", …" : "");
  return [selection.moment ? "Moment" : "Selection", rows.length ? `${when} · the model says ${suggested}` : when];
}

function showSelection() {
  const [name, details] = state.selection
    ? describe(state.selection)
    : ["", "Drag across the timeline to select a stretch, then choose its class."];
  byId("selection").replaceChildren(element("b", {}, name), " ", element("span", { className: "hint" }, details));
  byId("selection").title = `${name} ${details}`;
}

// Says the selection aloud after a command whose only effect is to change it.
export const announcing = (command) => () => {
  command();
  announce(describe(state.selection).join(", "));
};

export function startSelection() {
  watch(["recording", "selection", "suggestions"], showSelection);
  watch(["time"], () => {
    const anchor = state.selection?.anchor;
    if (anchor !== undefined) select({ ...between(anchor, playhead()), anchor });
  });
}
