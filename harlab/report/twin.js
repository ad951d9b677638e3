// Plays `player`: each recording's clip beside the reference clip of the current activity. Follows figure.js.
const el = (id) => document.getElementById(id);
const WORKER = "#1d4f91", REFERENCE = "#228833";
const state = { time: 0, camera: FRONT_VIEW, playing: false, from: 0, to: 1 };
let recording;

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

function unpacked(clip) {
  clip.xyz ??= new Int16Array(bytes(clip.points).buffer);
  clip.level ??= bytes(clip.levels);
  return clip;
}
const endOf = (clip) => clip.start + clip.frames / clip.rate;
const frameAt = (clip, time) => Math.max(0, Math.min(clip.frames - 1, (time - clip.start) * clip.rate));
const otherSide = (name) => name.replace(/left|right/, (side) => (side === "left" ? "right" : "left"));

function valueAt(clip, name, time, mirrored) {
  const column = clip.curves.findIndex(([curve]) => curve === (mirrored ? otherSide(name) : name));
  const at = frameAt(clip, time);
  const [a, b] = [Math.floor(at), Math.ceil(at)].map((frame) => clip.level[frame * clip.curves.length + column]);
  if (column < 0 || Math.max(a, b) === 255) return NaN;
  const level = a + (at % 1) * (b - a);
  const [, , low, high] = clip.curves[column];
  const sideways = mirrored && /side bend|(trunk|neck) rotation/.test(name);
  return (low + (level / 254) * (high - low)) * (sideways ? -1 : 1);
}

// The reference of a span, and a function from the span's time to the reference's.
function referenceOf(span) {
  const clip = span && player.references[span.activity];
  if (!clip) return [];
  const length = (clip.frames - 1) / clip.rate;
  return [unpacked(clip), (time) => clip.start + ((time - span.start) / (span.end - span.start)) * length];
}

function drawBody(context, middle, height, clip, time, mirrored, colour, title) {
  Object.assign(context, { fillStyle: colour, textAlign: "center" }).fillText(title, middle, 20);
  if (!clip?.joints.length) return;
  const at = frameAt(clip, time), size = clip.joints.length * 3;
  const points = clip.joints.map((_, joint) => [0, 1, 2].map((axis) => {
    const [a, b] = [Math.floor(at), Math.ceil(at)].map((frame) => clip.xyz[frame * size + joint * 3 + axis]);
    return Math.min(a, b) === -32768 ? NaN : a + (at % 1) * (b - a);
  }));
  drawFigure(context, { ...clip, points }, { middle, height, camera: state.camera, colour, mirrored });
}

function drawTrack(span) {
  const [context, width, height] = clearedCanvas(el("track")), clip = recording.clip, name = el("curve").value;
  const x = (time) => ((time - state.from) / (state.to - state.from)) * width;
  for (const bar of recording.spans.filter((s) => s.end > state.from && s.start < state.to)) {
    context.fillStyle = player.colours[bar.activity];
    context.fillRect(x(bar.start), 0, Math.max(1, x(bar.end) - x(bar.start) - 1), 26);
    context.fillStyle = "#fff";
    const left = Math.max(0, x(bar.start)) + 5;
    if (context.measureText(bar.label).width < x(bar.end) - left) context.fillText(bar.label, left, 18);
  }
  const times = Array.from({ length: width }, (_, n) => state.from + (n / width) * (state.to - state.from));
  const [reference, warp] = referenceOf(span);
  const curves = [
    [WORKER, times.map((time) => valueAt(clip, name, time, false))],
    [REFERENCE, times.map((t) => (reference && t >= span.start && t <= span.end ? valueAt(reference, name, warp(t), span.flip) : NaN))],
  ];
  const known = curves.flatMap(([, values]) => values).filter(isFinite);
  const low = Math.min(...known), high = Math.max(...known, low + 1);
  for (const [colour, values] of curves) {
    line(context, values.map((value, n) => [n, height - 8 - ((value - low) / (high - low)) * (height - 48)]), colour, 1.5);
  }
  context.fillStyle = "#616e7c";
  if (known.length) [[high, 42], [low, height - 4]].forEach(([value, y]) => context.fillText(value.toFixed(0), 2, y));
  line(context, [[x(state.time), 0], [x(state.time), height]], "#1f2933", 2);
  const unit = clip.curves.find(([curve]) => curve === name)?.[1] ?? "";
  const withUnit = (value) => (isNaN(value) ? "not seen" : `${value.toFixed(unit.startsWith("m") ? 1 : 0)} ${unit}`);
  el("reading").textContent = withUnit(valueAt(clip, name, state.time, false))
    + (reference ? `; reference ${withUnit(valueAt(reference, name, warp(state.time), span.flip))}` : "");
}

// Keeps the video at the replay's time, with a frame around the person who is followed.
function showVideo() {
  if (!recording.video) return;
  const film = recording.video, video = el("video"), time = Math.max(0, (state.time - film.start) * film.speed);
  const runs = state.playing && time < video.duration;
  if (!(runs && video.seeking) && Math.abs(video.currentTime - time) > (runs ? 0.25 : 0.001)) video.currentTime = time;
  if (runs && video.paused && !video.ended) video.play().catch(() => {}); // a pause may come before it starts
  if (!runs) video.pause();
  film.box ??= bytes(film.boxes);
  const step = Math.min(Math.round(time * film.rate), film.box.length / 4 - 1);
  const [left, top, right, bottom] = [...film.box.slice(4 * step, 4 * step + 4)].map((level) => level / 2.55);
  el("followed").hidden = !right;
  el("followed").style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

function seek(time) {
  const clip = recording.clip, view = state.to - state.from;
  state.time = Math.max(clip.start, Math.min(endOf(clip), time));
  if (state.time < state.from || state.time > state.to) {
    state.from = Math.max(clip.start, Math.min(endOf(clip) - view, state.time - view / 4));
    state.to = state.from + view;
  }
  const span = recording.spans.findLast(({ start, end }) => start <= state.time && state.time <= end);
  const [reference, warp] = referenceOf(span), [context, width, height] = clearedCanvas(el("bodies"));
  const compares = recording.spans.length > 0;
  drawBody(context, width * (compares ? 0.28 : 0.5), height, clip, state.time, false, WORKER, recording.name);
  const title = reference ? `reference: ${reference.name}${span.flip ? ", mirrored" : ""}` : "no reference here";
  if (compares) drawBody(context, width * 0.72, height, reference, warp?.(state.time), span?.flip, REFERENCE, title);
  drawTrack(span);
  showVideo();
  el("scrubber").value = state.time;
  el("clock").textContent = `${state.time.toFixed(1)} s`;
  el("says").textContent = span ? `${span.label}${span.says ? `: ${span.says}` : ""}` : "Between activities";
  el("says").hidden = !compares;
}

function open() {
  recording = player.recordings[el("played").selectedIndex];
  const clip = unpacked(recording.clip), rangeOf = ([name, , low, high]) => (high - low) / (name.endsWith("rotation") ? 3 : 1);
  const chosen = state.curve ?? clip.curves.reduce((a, b) => (rangeOf(a) >= rangeOf(b) ? a : b))[0];
  el("bodies").style.display = clip.joints.length ? "" : "none";
  el("film").hidden = !recording.video;
  el("no-film").hidden = true;
  el("video").pause();
  if (recording.video) el("video").src = recording.video.address;
  el("curve").replaceChildren(...clip.curves.map(([name]) => new Option(name, name, false, name === chosen)));
  Object.assign(el("scrubber"), { min: clip.start, max: endOf(clip) });
  Object.assign(state, { from: clip.start, to: Math.min(endOf(clip), clip.start + 120) });
  el("moments").replaceChildren(...recording.moments.map(([time, text]) =>
    Object.assign(document.createElement("button"), { textContent: `${time.toFixed(1)} s: ${text}`, onclick: () => seek(time) })));
  seek(recording.moments[0]?.[0] ?? clip.start);
}

function play(on) {
  state.playing = on;
  el("play").textContent = on ? "Pause" : "Play";
  if (on && state.time >= endOf(recording.clip)) seek(recording.clip.start);
  showVideo();
}

let lastTick = performance.now();
setInterval(() => {
  const now = performance.now();
  if (state.playing) seek(state.time + (now - lastTick) / 1000);
  if (state.playing && state.time >= endOf(recording.clip)) play(false);
  lastTick = now;
}, 33);

el("played").onchange = open;
el("play").onclick = () => play(!state.playing);
el("scrubber").oninput = () => seek(Number(el("scrubber").value));
el("video").onerror = () => ([el("film").hidden, el("no-film").hidden] = [true, false]);
window.onresize = el("video").onloadedmetadata = () => seek(state.time);
el("curve").onchange = () => {
  state.curve = el("curve").value;
  seek(state.time);
};
el("bodies").onpointermove = (event) => {
  if (!event.buttons) return;
  state.camera = turned(state.camera, event.movementX, event.movementY);
  seek(state.time);
};
el("track").onpointerdown = el("track").onpointermove = (event) => {
  if (event.buttons) seek(state.from + (event.offsetX / el("track").clientWidth) * (state.to - state.from));
};
el("track").onwheel = (event) => {
  event.preventDefault();
  const factor = event.deltaY > 0 ? 1.3 : state.to - state.from > 1 ? 1 / 1.3 : 1;
  state.from = Math.max(recording.clip.start, state.time - (state.time - state.from) * factor);
  state.to = Math.min(endOf(recording.clip), state.time + (state.to - state.time) * factor);
  seek(state.time);
};
open();
