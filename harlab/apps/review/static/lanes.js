// Draws the overview, the time axis, the user's spans, the model's timeline, the selection and the playhead.
import { clearedCanvas } from "../report/figure.js";
import { BLUE, classColour, INK, QUIET, RULE, textColourOn } from "./colours.js";
import { byId } from "./dom.js";
import { suggestionText } from "./selection.js";
import { applied, fromModel, inLanes, MARKS, overlap, sameSpan } from "./spans.js";
import { state, update, watch } from "./state.js";
import { clamp, lengthOf, scaleOf, ticks } from "./time.js";

const LANE_HEIGHT = 32;
const TALLEST = 96; // of all lanes together; more lanes get thinner
const PADDING = 4;
const FREE_STRIP = 10; // beneath the lanes, to start a drag in where all time is labelled
const MARK_FILLS = { unknown: ["#59616b", "#ffffff70"], "not worn": ["#f4f5f7", "#8a929c"] };

let placed = []; // {span, top, height}

export const axisTicks = (width) => ticks(state.view, width / (state.view.end < 3600 ? 84 : 104));

// The spans in the lane at `y` pixels from the top of the labels.
export const spansAtHeight = (y) =>
  placed.filter(({ top, height }) => top - PADDING <= y && y < top + height + 1).map(({ span }) => span);

// [left, width] in pixels, cut to a little more than the canvas, since a span may be a million times as wide.
function boxOf(range, x, width) {
  const [left, right] = [x(range.start), x(range.end)].map((pixel) => clamp(pixel, -12, width + 12));
  return [left, Math.max(1, right - left - (right - left > 4 ? 1 : 0))];
}

// Those of the ordered `ranges` that are in `view`. Of several narrow ones in one pixel, only the first is worth drawing.
function worthDrawing(ranges, view, width) {
  const pixel = lengthOf(view) / width;
  let lastStart = -Infinity;
  return ranges.filter((range) => {
    if (!overlap(range, view) || (lengthOf(range) < pixel && range.start < lastStart + pixel)) return false;
    lastStart = range.start;
    return true;
  });
}

function clipped(context, box, draw) {
  context.save();
  context.beginPath();
  context.rect(...box);
  context.clip();
  draw();
  context.restore();
}

function drawStripes(context, [left, top, width, height], colour) {
  if (width < 3) return;
  clipped(context, [left, top, width, height], () => {
    Object.assign(context, { strokeStyle: colour, lineWidth: 2 }).beginPath();
    for (let x = left - height; x < left + width; x += 8) {
      context.moveTo(x, top + height);
      context.lineTo(x + height, top);
    }
    context.stroke();
  });
}

function drawDots(context, [left, top, width, height], colour) {
  context.fillStyle = colour;
  for (let x = left + 2; x < left + width - 1; x += 6) {
    for (let y = top + 2; y < top + height - 1; y += 6) context.fillRect(x, y, 1.5, 1.5);
  }
}

// As much of `text` as fits into `room` pixels, with an ellipsis where it is cut.
function shortened(context, text, room) {
  const textWidth = context.measureText(text).width;
  if (textWidth <= room) return text;
  const letters = [...text];
  const count = Math.floor((letters.length * (room - 10)) / textWidth);
  return count > 1 ? `${letters.slice(0, count).join("").trimEnd()}…` : "";
}

// `backdrop` keeps the text readable on a pattern.
function drawText(context, fullText, [left, top, width, height], colour, backdrop) {
  if (width < 22 || height < 12) return;
  const x = Math.max(0, left) + 6;
  const text = shortened(context, fullText, left + width - x - 3);
  clipped(context, [left, top, width - 3, height], () => {
    context.fillStyle = backdrop ?? "transparent";
    context.fillRect(x - 2, top + height / 2 - 8, context.measureText(text).width + 4, 16);
    Object.assign(context, { fillStyle: colour, textBaseline: "middle" }).fillText(text, x, top + height / 2 + 1);
  });
}

function drawGrid(context, x, width, height) {
  context.fillStyle = RULE;
  for (const { time } of axisTicks(width)) context.fillRect(Math.round(x(time)), 0, 1, height);
}

// An outline, with a grip at each end.
function drawHandles(context, [left, top, width, height], colour) {
  Object.assign(context, { strokeStyle: colour, fillStyle: "#fff", lineWidth: 2 }).strokeRect(left, top, width, height);
  context.lineWidth = 1.5;
  for (const x of width > 12 ? [left, left + width] : []) {
    context.fillRect(x - 3, top + height / 4, 6, height / 2);
    context.strokeRect(x - 3, top + height / 4, 6, height / 2);
  }
}

function placeSpans() {
  const lanes = inLanes(state.preview ? applied(state.spans, state.preview) : state.spans);
  const count = lanes.reduce((most, { lane }) => Math.max(most, lane + 1), 1);
  const height = Math.min(LANE_HEIGHT, TALLEST / count);
  placed = lanes.map(({ span, lane }) => ({ span, top: PADDING + lane * height, height: Math.max(1, height - 2) }));
  byId("labels").style.height = `${PADDING + count * height + FREE_STRIP}px`;
}

function drawLabels() {
  const [context, width, height] = clearedCanvas(byId("labels"));
  const x = scaleOf(state.view, width);
  const selected = state.preview?.added[0] ?? state.selection?.span;
  let selectedBox = null;
  drawGrid(context, x, width, height);
  const drawn = new Set(
    worthDrawing(
      placed.map(({ span }) => span),
      state.view,
      width,
    ),
  );
  const isSelected = (span) => selected && sameSpan(span, selected);
  for (const { span, top, height: spanHeight } of placed.filter(({ span }) => drawn.has(span) || isSelected(span))) {
    const [left, spanWidth] = boxOf(span, x, width);
    const box = [left, top, spanWidth, spanHeight];
    const { label, text } = span.values;
    const [colour, byModel] = [classColour(label), fromModel(span, label ? "label" : "text")];
    Object.assign(context, { fillStyle: colour }).fillRect(...box);
    if (byModel) drawStripes(context, box, "#ffffff80");
    drawText(
      context,
      [byModel && "◆", label, text && `“${text}”`].filter(Boolean).join(" "),
      box,
      textColourOn(colour),
      byModel ? colour : null,
    );
    if (isSelected(span)) selectedBox = box;
  }
  if (selectedBox) drawHandles(context, selectedBox, INK);
  if (state.selection && !state.selection.span) {
    const [left, stretchWidth] = boxOf(state.selection, x, width);
    const box = [left, PADDING, stretchWidth, height - PADDING - FREE_STRIP - 2];
    drawHandles(context, box, BLUE);
    if (!state.spans.some((span) => overlap(span, state.selection))) drawText(context, "Which class?", box, BLUE);
  }
}

// A suggestion is pale, so that it is not taken for a label. The height of its solid bar is its confidence.
function drawSuggestions() {
  const [context, width, height] = clearedCanvas(byId("suggestions"));
  const x = scaleOf(state.view, width);
  const [textHeight, barHeight] = [20, height - 24];
  drawGrid(context, x, width, height);
  context.font = "12px system-ui, sans-serif";
  if (!state.suggestions.length) drawText(context, "No suggestions yet.", [0, 0, width, height], QUIET);
  for (const row of worthDrawing(state.suggestions, state.view, width)) {
    const [left, rowWidth] = boxOf(row, x, width);
    const box = [left, 2, rowWidth, height - 4];
    if (MARKS.includes(row.label)) {
      const [fill, pattern] = MARK_FILLS[row.label];
      Object.assign(context, { fillStyle: fill }).fillRect(...box);
      (row.label === "unknown" ? drawStripes : drawDots)(context, box, pattern);
      drawText(context, row.label, box, row.label === "unknown" ? "#fff" : INK, fill);
      continue;
    }
    Object.assign(context, { fillStyle: classColour(row.label), globalAlpha: 0.22 }).fillRect(...box);
    context.globalAlpha = 0.85;
    context.fillRect(left, height - 2 - barHeight * row.confidence, rowWidth, barHeight * row.confidence);
    context.globalAlpha = 1;
    const hasRoom = context.measureText(suggestionText(row)).width + 9 < rowWidth + Math.min(0, left);
    drawText(context, hasRoom ? suggestionText(row) : row.label, [left, 2, rowWidth, textHeight], INK);
  }
}

function drawAxis() {
  const [context, width, height] = clearedCanvas(byId("axis"));
  const x = scaleOf(state.view, width);
  Object.assign(context, { font: "11px system-ui, sans-serif", fillStyle: QUIET });
  for (const { time, text } of axisTicks(width)) {
    context.fillRect(Math.round(x(time)), height - 14, 1, 14);
    if (x(time) + 4 + context.measureText(text).width < width) context.fillText(text, x(time) + 4, height - 6);
  }
}

function drawOverview() {
  const [context, width, height] = clearedCanvas(byId("overview"));
  const x = scaleOf(state.recording, width);
  const bar = (range, colour, top, barHeight) => {
    Object.assign(context, { fillStyle: colour }).fillRect(
      x(range.start),
      top,
      Math.max(1, x(range.end) - x(range.start)),
      barHeight,
    );
  };
  bar(state.recording, "#f3f5f8", 0, height);
  for (const span of worthDrawing(state.spans, state.recording, width))
    bar(span, classColour(span.values.label), 4, 10);
  context.globalAlpha = 0.45;
  for (const row of worthDrawing(state.suggestions, state.recording, width))
    bar(row, MARK_FILLS[row.label]?.[0] ?? classColour(row.label), 15, 5);
  Object.assign(context, { globalAlpha: 1, strokeStyle: BLUE, lineWidth: 2 });
  context.strokeRect(x(state.view.start) + 1, 1, Math.max(2, x(state.view.end) - x(state.view.start) - 2), height - 2);
}

// These two are elements above the canvases, so that playing redraws nothing.
function placeOverlay() {
  const percent = (time) => clamp((100 * (time - state.view.start)) / lengthOf(state.view), -1, 101);
  const range = state.preview?.added[0] ?? state.selection;
  byId("playhead").style.left = `${percent(state.time)}%`;
  byId("selected").hidden = !range;
  if (range)
    Object.assign(byId("selected").style, { left: `${percent(range.start)}%`, right: `${100 - percent(range.end)}%` });
}

export function startLanes() {
  const draw = (keys, drawing) => watch(["view", "size", ...keys], () => state.recording && drawing());
  watch(["recording", "spans", "preview"], placeSpans);
  draw([], drawAxis);
  draw(["spans", "preview", "selection", "classes"], drawLabels);
  draw(["suggestions", "classes"], drawSuggestions);
  draw(["spans", "suggestions", "classes"], drawOverview);
  draw(["time", "selection", "preview"], placeOverlay);
  const resizing = new ResizeObserver(() => requestAnimationFrame(() => update({ size: state.size + 1 })));
  for (const id of ["stage", "plots"]) resizing.observe(byId(id));
}
