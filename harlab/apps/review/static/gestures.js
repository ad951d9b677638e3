// The mouse and fingers on the timeline. A gesture is {click, drag, drop}: functions of the time under the pointer.
import { attempt, byId } from "./dom.js";
import { makeEdit, nameOf } from "./editing.js";
import { spansAtHeight } from "./lanes.js";
import { seek, setView } from "./navigation.js";
import { jump, playSelection } from "./player.js";
import { select, selectSpan, selectSuggestion, suggestionText } from "./selection.js";
import { extentOf, holds, overlap, replacing, resized, sameSpan } from "./spans.js";
import { state, update } from "./state.js";
import { between, clamp, keptWithin, lengthOf, rangeText, shifted, toMilliseconds, zoomed } from "./time.js";

// In pixels.
const DRAG_FROM = { mouse: 4, touch: 8 };
const EDGE_REACH = { mouse: 6, touch: 16 };
const SNAP_REACH = 6;

const deviceOf = (event) => (event.pointerType === "touch" ? "touch" : "mouse");
const secondsPerPixel = () => lengthOf(state.view) / byId("axis").clientWidth;

function timeAt({ clientX }, range = state.view) {
  const { left, width } = byId("axis").getBoundingClientRect();
  return range.start + ((clientX - left) / width) * lengthOf(range);
}

// The nearest edge of another span, or the paused playhead, if one is close. Alt turns that off.
function snapped(time, event, moving = []) {
  const others = state.spans.filter((span) => overlap(span, state.view) && !moving.includes(span));
  const targets = event.altKey
    ? []
    : [...others.flatMap(({ start, end }) => [start, end]), ...(state.playing ? [] : [toMilliseconds(state.time)])];
  const close = targets.filter((target) => Math.abs(target - time) < SNAP_REACH * secondsPerPixel());
  const nearest = close.sort((a, b) => Math.abs(a - time) - Math.abs(b - time))[0];
  return clamp(nearest ?? toMilliseconds(time), state.recording.start, state.recording.end);
}

// Which edge of `range` the pointer holds, if any. The middle of a narrow range is left for moving it.
function edgeAt(range, event) {
  const [time, reach] = [timeAt(event), EDGE_REACH[deviceOf(event)] * secondsPerPixel()];
  const inward = Math.min(reach, lengthOf(range) / 3);
  if (range.start - reach <= time && time <= range.start + inward) return "start";
  return range.end - inward <= time && time <= range.end + reach ? "end" : null;
}

const isSelected = (span) => Boolean(state.selection?.span && sameSpan(span, state.selection.span));

// {span, edge} under the pointer. An edge without a span is that of the selected stretch.
function targetOf(event) {
  const { selection } = state;
  const stretchEdge = selection && !selection.span && edgeAt(selection, event);
  if (stretchEdge) return { edge: stretchEdge };
  if (event.target.id !== "labels") return {};
  const spans = spansAtHeight(event.offsetY);
  const span =
    spans.find((other) => isSelected(other) && edgeAt(other, event)) ??
    spans.find((other) => holds(other, timeAt(event))) ??
    spans.find((other) => edgeAt(other, event));
  return span ? { span, edge: edgeAt(span, event) } : {};
}

function panning(down) {
  const { view } = state;
  return { drag: (_, event) => setView(shifted(view, timeAt(down, view) - timeAt(event, view))) };
}

// Selects from the time `fixed` to the pointer.
function selecting(fixed, kept = {}) {
  return { drag: (time, event) => select({ ...kept, ...between(fixed, snapped(time, event)) }) };
}

function changingSpan({ span, edge }, down) {
  const grabbed = timeAt(down);
  const editFor = (time, event) => {
    if (edge) {
      const neighbours = event.altKey ? [] : state.spans;
      return resized(span, edge, snapped(time, event, resized(span, edge, time, neighbours).removed), neighbours);
    }
    const moved = shifted(span, toMilliseconds(time - grabbed));
    const pulls = [moved.start, moved.end].map((end) => snapped(end, event, [span]) - end);
    const range = keptWithin(
      shifted(moved, pulls.find((pull) => Math.abs(pull) > 0.0005) ?? 0),
      extentOf([state.recording, span]),
    );
    return replacing(span, { ...span, ...range });
  };
  return {
    drag: (time, event) => update({ preview: editFor(time, event) }),
    drop: () => state.preview && makeEdit(`Moved ${edge ? `the ${edge} of ` : ""}${nameOf(span)}`, state.preview),
  };
}

function gestureFor(down) {
  const [lane, touch, { selection }] = [down.target.id, deviceOf(down) === "touch", state];
  if (lane === "overview") {
    const centre = (_, event) =>
      setView(shifted(state.view, timeAt(event, state.recording) - (state.view.start + state.view.end) / 2));
    const click = (time, event) => {
      centre(time, event);
      jump(timeAt(event, state.recording));
    };
    return { click, drag: centre };
  }
  if (lane === "axis") return { click: jump, drag: (time) => jump(clamp(time, state.view.start, state.view.end)) };
  const { span, edge } = targetOf(down);
  const click = (time) => {
    const suggestion = lane === "suggestions" && state.suggestions.find((row) => holds(row, time));
    if (span) selectSpan(span);
    else if (suggestion) selectSuggestion(suggestion);
    else if (selection && !holds(selection, time) && !("anchor" in selection)) select(null);
    jump(time);
  };
  if (down.button === 1) return panning(down);
  // A finger moves only the selected span, so that a swipe changes nothing by accident.
  if (span) return { click, ...(touch && !isSelected(span) ? panning(down) : changingSpan({ span, edge }, down)) };
  if (edge) return { click, ...selecting(selection[edge === "start" ? "end" : "start"], { moment: selection.moment }) };
  if (touch && !["labels", "suggestions"].includes(lane)) return { click, ...panning(down) };
  return {
    click,
    ...selecting(snapped(timeAt(down), down)),
    drop: () => state.selection && !state.playing && seek(state.selection.start),
  };
}

// Keeps the two times that the fingers first touched beneath them.
function pinching([first, second]) {
  const [a, b] = [first, second].map((event) => timeAt(event));
  return () => {
    const [shareA, shareB] = [first, second].map(({ pointerId }) =>
      timeAt(pointers.get(pointerId), { start: 0, end: 1 }),
    );
    const length = (b - a) / (shareB - shareA);
    if (length > 0 && isFinite(length)) setView({ start: a - shareA * length, end: a + (1 - shareA) * length });
  };
}

const pointers = new Map(); // the last event of each pointer that is down
let active = null; // {gesture, down, selection, dragged}
let pinch = null;

// Puts back what a drag had changed so far. Returns whether there was one.
export function cancelGesture() {
  const wasDragging = Boolean(active?.dragged);
  if (wasDragging) update({ preview: null, selection: active.selection });
  active = null;
  return wasDragging;
}

function onDown(event) {
  if (event.target.tagName !== "CANVAS" || event.button > 1 || !state.recording) return;
  if (event.isPrimary) pointers.clear();
  if (event.button === 1) event.preventDefault();
  event.target.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  cancelGesture();
  pinch = pointers.size === 2 ? pinching([...pointers.values()]) : null;
  if (pointers.size === 1)
    active = { gesture: gestureFor(event), down: event, selection: state.selection, dragged: false };
}

function onMove(event) {
  if (!pointers.has(event.pointerId)) return hover(event);
  pointers.set(event.pointerId, event);
  pinch?.();
  if (!active) return;
  active.dragged ||= Math.abs(event.clientX - active.down.clientX) >= DRAG_FROM[deviceOf(event)];
  if (active.dragged) active.gesture.drag(timeAt(event), event);
}

function onUp(event) {
  pointers.delete(event.pointerId);
  pinch = null;
  if (event.type === "pointercancel") cancelGesture();
  if (!active) return;
  const { gesture, dragged } = active;
  active = null;
  attempt(() => (dragged ? gesture.drop?.() : gesture.click?.(timeAt(event), event)));
  update({ preview: null });
}

function hover(event) {
  const canvas = event.target;
  if (canvas.tagName !== "CANVAS" || ["axis", "overview"].includes(canvas.id) || !state.recording) return;
  const { span, edge } = targetOf(event);
  const row = canvas.id === "suggestions" && state.suggestions.find((other) => holds(other, timeAt(event)));
  canvas.style.cursor = edge ? "ew-resize" : span ? "grab" : row ? "pointer" : "crosshair";
  canvas.title = span ? `${nameOf(span)}, ${rangeText(span)}` : row ? `${suggestionText(row)}, ${rangeText(row)}` : "";
}

// A pinch on a trackpad comes as a wheel with Ctrl, in small steps.
function onWheel(event) {
  if (event.target.tagName !== "CANVAS" || !state.recording) return;
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : event.shiftKey ? event.deltaY : 0;
  if (sideways) return setView(shifted(state.view, sideways * unit * secondsPerPixel()));
  const pivot = event.target.id === "overview" ? (state.view.start + state.view.end) / 2 : timeAt(event);
  setView(zoomed(state.view, Math.exp(clamp(event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003), -0.7, 0.7)), pivot));
}

// Chromium takes a quick drag for a fling, and then spends the next tap on stopping it.
function preventFling(event) {
  if (event.cancelable && (pinch || active?.dragged)) event.preventDefault();
}

export function startGestures() {
  for (const area of [byId("overview"), byId("timeline")]) {
    Object.assign(area, { onpointerdown: onDown, onpointermove: onMove, onpointerup: onUp, onpointercancel: onUp });
    area.addEventListener("wheel", onWheel, { passive: false });
    area.addEventListener("touchmove", preventFling, { passive: false });
  }
  for (const id of ["labels", "suggestions"]) byId(id).ondblclick = () => state.selection && attempt(playSelection);
}
