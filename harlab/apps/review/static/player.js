// The one clock. While a video or a sound plays, the clock follows it, and so waits when it has to load.
import { byId, element, setText } from "./dom.js";
import { mediaTime } from "./media.js";
import { follow, seek } from "./navigation.js";
import { requireSelection } from "./selection.js";
import { state, update, watch } from "./state.js";
import { clamp, clockText, lengthOf } from "./time.js";

const SPEEDS = [0.25, 0.5, 1, 1.5, 2, 4, 8];

export function togglePlay() {
  if (!state.playing && state.time >= state.recording.end) seek(state.recording.start);
  update({ playing: state.playing ? null : "recording" });
}

export function playSelection() {
  seek(requireSelection().start);
  update({ playing: "selection" });
}

export const toggleLoop = () => update({ loop: !state.loop });
export const changeSpeed = (step) =>
  update({ speed: SPEEDS[clamp(SPEEDS.indexOf(state.speed) + step, 0, SPEEDS.length - 1)] });

// Moves the playhead by hand, which ends the playing of a selection.
export function jump(time) {
  if (state.playing === "selection") update({ playing: null });
  seek(time);
}

export const stepPlayhead = (direction) => jump(state.time + (direction * lengthOf(state.view)) / 50);

// By a frame of the video, or without one by a sample of the figure or of the first sensor.
export function stepFrame(direction) {
  const streams = ["video", "skeleton", "sensor"].flatMap((kind) =>
    state.recording.streams.filter((stream) => stream.kind === kind),
  );
  const { start, rate } = streams.find((stream) => stream.rate) ?? { start: 0, rate: 25 };
  const frames = (state.time - start) * rate;
  update({ playing: null });
  seek(start + (direction > 0 ? Math.floor(frames + 0.01) + 1 : Math.ceil(frames - 0.01) - 1) / rate);
}

function advance(seconds) {
  const { selection, playing, view } = state;
  const range = playing === "selection" ? selection : state.recording;
  if (!range || "anchor" in range) return update({ playing: range ? "recording" : null });
  const time = mediaTime() ?? state.time + seconds * state.speed;
  const end = Math.min(range.end, state.recording.end);
  if (time >= end && playing === "selection" && state.loop)
    return update({ time: range.start, jumps: state.jumps + 1 });
  const wasInView = view.start <= state.time && state.time <= view.end; // otherwise the user has panned away
  update({ time: Math.min(time, end), playing: time < end ? playing : null });
  if (wasInView) follow();
}

let ticking = false;

function tick(before) {
  ticking = Boolean(state.playing);
  if (!ticking) return;
  requestAnimationFrame(() => {
    const now = performance.now();
    if (state.playing) advance((now - before) / 1000);
    tick(now);
  });
}

export function startPlayer() {
  byId("speed").append(...SPEEDS.map((speed) => element("option", { value: speed }, `${speed}×`)));
  byId("speed").onchange = ({ target }) => update({ speed: Number(target.value) });
  watch(["recording", "playing", "speed", "loop"], () => {
    setText(byId("play"), state.playing ? "Pause" : "Play");
    byId("speed").value = state.speed;
    byId("loop").ariaPressed = String(state.loop);
    if (!ticking) tick(performance.now());
  });
  watch(["recording", "time", "view"], () =>
    setText(byId("clock"), clockText(state.time, lengthOf(state.view) < 5 ? 3 : 2)),
  );
  document.addEventListener("visibilitychange", () => update({ playing: null })); // a hidden tab gets no ticks
}
