// Spans and their edits, as pure functions.
// A span is {start, end, values}, and is known by its content. An edit is {removed: [span], added: [span]}.
import { Refusal } from "./api.js";
import { clamp } from "./time.js";

export const SHORTEST = 0.001; // seconds, of a span
export const MARKS = ["unknown", "not worn"]; // what a timeline says in place of a class
const TOLERANCE = 1e-5; // seconds; a label table rounds its times
export const SLIVER = 0.05; // seconds; a gap, or a part of a suggestion, counts only if it is longer

// As a label table stores text.
export const tidied = (text) => text.trim().replace(/\s+/g, " ");
// Labels that differ only in letter case, spacing or the encoding of accents are one class.
export const labelKey = (label = "") => tidied(label).normalize("NFC").toLowerCase();
export const hasClass = (span, name) => labelKey(span.values.label) === labelKey(name);
export const overlap = (a, b) => Math.min(a.end, b.end) - Math.max(a.start, b.start) > TOLERANCE;
export const intersection = (a, b) => ({ start: Math.max(a.start, b.start), end: Math.min(a.end, b.end) });
export const holds = (range, time) => range.start <= time && time < range.end;
const near = (a, b) => Math.abs(a - b) < TOLERANCE;

export function sameSpan(a, b) {
  if (!near(a.start, b.start) || !near(a.end, b.end)) return false;
  return Object.keys({ ...a.values, ...b.values }).every(
    (column) => (a.values[column] ?? "") === (b.values[column] ?? ""),
  );
}

// Each of `others` takes away one equal span.
export function without(spans, others) {
  const left = [...spans];
  for (const other of others) {
    const index = left.findIndex((span) => sameSpan(span, other));
    if (index >= 0) left.splice(index, 1);
  }
  return left;
}

export const ordered = (spans) => [...spans].sort((a, b) => a.start - b.start || a.end - b.end);
export const applied = (spans, edit) => ordered([...without(spans, edit.removed), ...edit.added]);
export const canApply = (spans, edit) => !without(edit.removed, spans).length;
export const inverse = ({ removed, added }) => ({ removed: added, added: removed });
export const replacing = (span, ...added) => ({ removed: [span], added });

export function extentOf(ranges) {
  return ranges.reduce(
    (extent, { start, end }) => ({ start: Math.min(extent.start, start), end: Math.max(extent.end, end) }),
    { start: Infinity, end: -Infinity },
  );
}

// The column `model_labelled` lists the values that a model made, as in "label by review; text by whisper".
const modelMarks = (span) => (span.values.model_labelled ?? "").split("; ").filter(Boolean);
const marksColumn = (mark, column) => mark.split(" by ")[0] === column;
export const fromModel = (span, column = "label") => modelMarks(span).some((mark) => marksColumn(mark, column));

function withValues({ start, end }, values, marks) {
  const cells = Object.entries({ ...values, model_labelled: marks.join("; ") });
  return { start, end, values: Object.fromEntries(cells.filter(([, value]) => value)) };
}

// The user has set this value, so it is no longer the model's.
export function withValue(span, column, value) {
  return withValues(
    span,
    { ...span.values, [column]: value },
    modelMarks(span).filter((mark) => !marksColumn(mark, column)),
  );
}

export function split(span, time) {
  if (time < span.start + SHORTEST || time > span.end - SHORTEST) {
    throw new Refusal("Put the playhead inside the span, where it should be split.");
  }
  return replacing(span, { ...span, end: time }, { ...span, start: time });
}

// Joins `span` with the next one of its class. `spans` are in order.
export function joined(spans, span) {
  const next = spans.slice(spans.indexOf(span) + 1).find((other) => hasClass(other, span.values.label));
  const liesBetween = (other) =>
    other.values.label && other.start > span.end - TOLERANCE && other.end < next.start + TOLERANCE;
  if (!next || spans.some(liesBetween)) throw new Refusal("Join needs the next span to be of the same class.");
  const differs = (column) => span.values[column] && next.values[column] && span.values[column] !== next.values[column];
  const column = Object.keys(span.values).find(
    (name) => !["label", "text", "model_labelled"].includes(name) && differs(name),
  );
  if (column) throw new Refusal(`The two spans differ in their ${column}, which joining would lose.`);
  const text = [...new Set([span.values.text, next.values.text].filter(Boolean))].join(" ");
  const marks = [...new Set([span, next].flatMap(modelMarks))];
  return {
    removed: [span, next],
    added: [withValues(extentOf([span, next]), { ...next.values, ...span.values, text }, marks)],
  };
}

// Moves the `edge` ("start" or "end") of `span`. Any of `neighbours` that touches it there keeps touching it.
export function resized(span, edge, time, neighbours = []) {
  const opposite = edge === "start" ? "end" : "start";
  const neighbour = neighbours.find((other) => other !== span && near(other[opposite], span[edge]));
  const [earlier, later] = edge === "start" ? [neighbour, span] : [span, neighbour];
  const moved = clamp(time, (earlier?.start ?? -Infinity) + SHORTEST, (later?.end ?? Infinity) - SHORTEST);
  if (!neighbour) return replacing(span, { ...span, [edge]: moved });
  return {
    removed: [span, neighbour],
    added: [
      { ...span, [edge]: moved },
      { ...neighbour, [opposite]: moved },
    ],
  };
}

// The parts of `range` that have no class yet. `spans` are in order.
export function unlabelledParts(spans, range) {
  const parts = [];
  let start = range.start;
  for (const span of spans.filter((other) => other.values.label && overlap(other, range))) {
    parts.push({ start, end: span.start });
    start = Math.max(start, span.end);
  }
  return [...parts, { start, end: range.end }].filter((part) => part.end - part.start > SLIVER);
}

// The model's suggestions within `range` as new spans: never over a label, and never one of `MARKS`.
export function accepted(spans, suggestions, range) {
  const rows = suggestions.filter((row) => overlap(row, range));
  if (!rows.length) throw new Refusal("The model suggests nothing here.");
  const classified = rows.filter((row) => !MARKS.includes(row.label));
  if (!classified.length)
    throw new Refusal(`“${rows[0].label}” is not a class, so it cannot be accepted. Choose a class yourself.`);
  const added = classified.flatMap((row) => {
    const parts = unlabelledParts(spans, intersection(row, range));
    return parts.map((part) => withValues(part, { label: row.label }, ["label by review"]));
  });
  if (!added.length) throw new Refusal("This is labelled already, and a suggestion never replaces a label.");
  return { removed: [], added };
}

// [{span, lane}], where overlapping spans are in different lanes. `spans` are in order.
export function inLanes(spans) {
  const laneEnds = [];
  return spans.map((span) => {
    const free = laneEnds.findIndex((end) => end < span.start + TOLERANCE);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = span.end;
    return { span, lane };
  });
}
