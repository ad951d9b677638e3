// Where the user is: the recording, the view and the playhead. The address holds all three, for reload and Back.
import { get, Refusal } from "./api.js";
import { byId, say } from "./dom.js";
import { load, publish } from "./labels.js";
import { state, update, watch } from "./state.js";
import { clamp, keptWithin, lengthOf, shifted, widened, zoomed } from "./time.js";

const SHORTEST_RECORDING = 0.1; // seconds; a single sample has no length to draw
const ADDRESS_DELAY = 200; // ms; browsers limit how often the address may change

export const setView = (view) => update({ view: keptWithin(view, state.recording) });
export const pan = (share) => setView(shifted(state.view, share * lengthOf(state.view)));

// About the playhead, if that is in view.
export function zoom(factor) {
  const { view, time } = state;
  setView(zoomed(view, factor, view.start <= time && time <= view.end ? time : (view.start + view.end) / 2));
}

// Turns the page when the playhead has left the view.
export function follow() {
  const { view, time } = state;
  if (time > view.end) setView(shifted(view, time - view.start - 0.1 * lengthOf(view)));
  if (time < view.start) setView(shifted(view, time - view.end + 0.5 * lengthOf(view)));
}

export function seek(time) {
  update({ time: clamp(time, state.recording.start, state.recording.end), jumps: state.jumps + 1 });
  follow();
}

// With what comes before and after it: at least `margin` seconds.
export const zoomTo = (range, margin = 2) => setView(widened(range, Math.max(0.75 * lengthOf(range), margin)));

// Changes the view no more than it takes to see `range` well.
export function reveal(range) {
  const share = lengthOf(range) / lengthOf(state.view);
  if (share > 1 || share < 0.01) zoomTo(range);
  else if (range.start < state.view.start || range.end > state.view.end) {
    setView(shifted(state.view, (range.start + range.end - state.view.start - state.view.end) / 2));
  }
}

// Resolves to false if the user has asked for another recording meanwhile.
async function open(index) {
  state.opening?.request?.abort();
  if (index === state.recording?.index) {
    update({ opening: null });
    return true;
  }
  const opening = { index, request: new AbortController() };
  update({ opening, playing: null, selection: null });
  try {
    const [description] = await Promise.all([get(`recordings/${index}`, null, opening.request.signal), load(index)]);
    if (state.opening !== opening) return false;
    const [start, end] = [description.start, Math.max(description.end, description.start + SHORTEST_RECORDING)];
    const recording = { ...description, index, start, end };
    update({
      recording,
      opening: null,
      view: { start, end },
      time: start,
      selection: null,
      preview: null,
      suggestions: [],
    });
    publish();
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (state.opening === opening) update({ opening: { index, error } });
    return false;
  }
}

// Opens a recording, at `range` if one is given, as a new entry of the browser's history.
export async function goTo(index, range) {
  writeAddress();
  if (!(await open(index))) return false;
  if (range) {
    zoomTo(range);
    seek(range.start);
  }
  if (address() !== location.hash) history.pushState(null, "", address());
  return true;
}

export const currentIndex = () => (state.opening ?? state.recording).index;

function address() {
  const { recording, view, time } = state;
  const [from, to, at] = [view.start, view.end, time].map((seconds) => Number(seconds.toFixed(5)));
  return `#${new URLSearchParams({ recording: recording.id, from, to, at })}`.replaceAll("%2F", "/");
}

function writeAddress() {
  if (state.recording && !state.opening) history.replaceState(null, "", address());
}

async function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const index = state.project.recordings.findIndex(({ id }) => id === fields.get("recording"));
  if (index < 0 && fields.has("recording")) say(`There is no recording ${fields.get("recording")}.`);
  if (!(await open(Math.max(0, index))) || index < 0) return;
  const [start, end, time] = ["from", "to", "at"].map((name) => parseFloat(fields.get(name)));
  update({ playing: null, selection: null });
  if (isFinite(time)) seek(time);
  if (isFinite(end - start) && start < end) setView({ start, end });
}

function showPlace() {
  const { id } = state.project.recordings[currentIndex()];
  const error = state.opening?.error;
  byId("recording").textContent = `${id} ▾`;
  document.title = `${id} · harlab review`;
  byId("opening").hidden = !state.opening;
  byId("opening-progress").hidden = Boolean(error);
  byId("opening-text").textContent = error
    ? `${id} cannot be opened. ${error.message}`
    : `Opening ${id}. The first time, its files are read into the cache.`;
}

export function startNavigation() {
  let timer = null;
  watch(["view", "jumps", "playing"], () => {
    timer ??= setTimeout(() => {
      timer = null;
      writeAddress();
    }, ADDRESS_DELAY);
  });
  watch(["recording", "opening"], showPlace);
  addEventListener("popstate", readAddress);
  return readAddress();
}
