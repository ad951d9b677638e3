// Plays `player`: a worker's span beside the reference of its activity. Follows replay_drawing.js.
const STEP = 0.1, LEAST_VIEW = 1, FIRST_VIEW = 120; // seconds
const state = {
  entry: null, // of the menu
  span: null, // it stays until the time enters another
  moment: null, // what a link pointed to
  curve: null,
  chosenCurve: null, // by the user, which holds for the next recording too
  time: 0,
  from: 0, // the track shows `from` to `to`
  to: 1,
  camera: FRONT_VIEW,
  isPlaying: false,
  stretch: [0, 1], // what is being played, or was last
  isFinished: false, // so that Play starts that stretch again
};
const redraw = () => drawReplay(state);
const inClip = (time) => clamp(time, state.entry.clip.start, endOf(state.entry.clip));

/** Shows `length` seconds from `from` on, as far as the clip has them. */
function setView(from, length) {
  const { clip } = state.entry, shown = Math.min(Math.max(LEAST_VIEW, length), endOf(clip) - clip.start);
  state.from = clamp(from, clip.start, endOf(clip) - shown);
  state.to = state.from + shown;
}

function seek(time) {
  Object.assign(state, { time: inClip(time), isFinished: false });
  const holds = (span) => span && within(state.time, span.start, span.end), view = state.to - state.from;
  if (!holds(state.span)) state.span = state.entry.spans.findLast(holds) ?? state.span;
  if (!within(state.time, state.from, state.to)) setView(state.time - view / 4, view);
  redraw();
}

/** From the time to the end of the linked moment, of the span, or else of the next span. */
function stretchAhead() {
  const { entry, span, moment, time } = state;
  if (moment && within(time, ...moment.played)) return moment.played;
  const ahead = span && within(time, span.start, span.end) ? span : entry.spans.find(({ start }) => start > time);
  return ahead ? [ahead.start, ahead.end] : [entry.clip.start, endOf(entry.clip)];
}

let animation;
function pause() {
  cancelAnimationFrame(animation);
  state.isPlaying = false;
  el("play").textContent = "Play";
  redraw();
}

function play() {
  cancelAnimationFrame(animation);
  if (!state.isFinished) state.stretch = stretchAhead();
  const endOfPlay = () => inClip(el("plays-on").checked ? Infinity : state.stretch[1]);
  const restsOnInstant = state.isFinished && state.time === state.moment?.at;
  if (restsOnInstant || state.time >= endOfPlay() - 1e-6) seek(state.stretch[0]);
  state.isPlaying = true;
  el("play").textContent = "Pause";
  let last = performance.now();
  animation = requestAnimationFrame(function advance() {
    const now = performance.now(), time = state.time + (now - last) / 1000;
    last = now;
    if (time >= endOfPlay()) return finish(endOfPlay());
    seek(time);
    animation = requestAnimationFrame(advance);
  });
}

/** It rests at `end`, or on the instant that a link was about. */
function finish(end) {
  const { moment } = state;
  seek(moment?.at != null && within(end, ...moment.played) ? moment.at : end);
  state.isFinished = true;
  pause();
}

/** Moves to `time`. If it is playing, it plays on from there. */
function jump(time) {
  seek(time);
  state.stretch = stretchAhead();
}

/** Puts the stretch into view, and the time at its start. */
function frame([start, end]) {
  const margin = Math.max(0.5, 0.1 * (end - start));
  setView(start - margin, end - start + 2 * margin);
  jump(start);
}

function changeSpan(by) {
  const { spans } = state.entry, index = spans.indexOf(state.span);
  const span = index < 0 ? (by > 0 ? spans.find(({ start }) => start > state.time) : spans.findLast(({ end }) => end < state.time)) : spans[index + by];
  if (!span) return changeEntry(by);
  Object.assign(state, { span, moment: null });
  frame([span.start, span.end]);
}

function changeEntry(by) {
  const index = el("played").selectedIndex + by;
  if (!player.entries[index]) return;
  el("played").selectedIndex = index;
  el("played").onchange();
}

function showEntry(index) {
  const entry = (state.entry = player.entries[index]), clip = unpacked(entry.clip), film = player.videos[entry.recording];
  el("played").selectedIndex = index;
  el("bodies").hidden = el("of-figures").hidden = !clip.joints.length;
  for (const id of ["previous-span", "next-span", "onwards"]) el(id).hidden = entry.spans.length < 2;
  el("film").hidden = !film;
  el("no-film").hidden = true;
  el("video").pause();
  if (film) el("video").src = film.address;
  const names = [...(clip.rulaLevel.some(Boolean) ? ["RULA"] : []), ...clip.curves.map(([name]) => name)];
  el("curve").replaceChildren(...names.map((name) => new Option(player.curves[name][0], name)));
  Object.assign(el("scrubber"), { min: clip.start, max: endOf(clip) });
  el("moments").replaceChildren(...entry.moments.map((key) =>
    elements.make("a", { href: `#${new URLSearchParams({ moment: key })}` }, player.moments[key].title)));
}

/** The first of `wanted` that the entry has, or else the curve that moves the most. */
function chooseCurve(wanted) {
  const offered = [...el("curve").options].map((option) => option.value);
  const rangeOf = ([name, , low, high]) => (high - low) / (name.endsWith("rotation") ? 3 : 1);
  const [liveliest] = state.entry.clip.curves.reduce((a, b) => (rangeOf(a) >= rangeOf(b) ? a : b));
  el("curve").value = state.curve = wanted.find((name) => offered.includes(name)) ?? liveliest;
}

/** Shows the address's moment, or else its recording, ready to play the span with the lowest score. */
function showAddress() {
  const key = address.get("moment"), linked = Object.hasOwn(player.moments, key) ? player.moments[key] : null;
  const index = linked?.entry ?? Math.max(0, player.entries.findIndex((entry) => entry.key === address.get("recording")));
  if (state.entry !== player.entries[index]) showEntry(index);
  const { spans, clip, moments } = state.entry, first = player.moments[moments[0]];
  const shown = linked ?? (first?.at === null ? first : null), [start, end] = shown?.played ?? [];
  chooseCurve(linked ? [...linked.curves, state.curve] : [state.chosenCurve, ...(shown?.curves ?? [])]);
  state.moment = linked;
  state.span = shown ? spans.find((span) => span.start === start && span.end === end) : spans[0];
  if (shown || state.span) frame(shown?.played ?? [state.span.start, state.span.end]);
  else frame([clip.start, clip.start + FIRST_VIEW]);
  if (linked?.at != null) finish(linked.at);
  pause();
  return linked;
}

let shownAddress, pressedLink;
const replayAddress = () => JSON.stringify(["moment", "recording"].map(address.get));
address.watch((link) => {
  if (!link && replayAddress() === shownAddress) return;
  shownAddress = replayAddress();
  const moment = showAddress();
  if (moment && (link || pressedLink === undefined)) el("replay").scrollIntoView();
  if (moment && link) {
    el("play").focus({ preventScroll: true });
    play();
  } else {
    pressedLink?.focus({ preventScroll: true }); // after Back, the keyboard goes on where it left
  }
  pressedLink = link ?? null;
});

function zoom(factor) {
  const { from, to, time } = state, centre = within(time, from, to) ? time : (from + to) / 2;
  const length = Math.max(LEAST_VIEW, (to - from) * factor);
  setView(centre - ((centre - from) / (to - from)) * length, length);
  redraw();
}

function pan(share) {
  setView(state.from + share * (state.to - state.from), state.to - state.from);
  redraw();
}

function step(seconds) {
  pause();
  jump(state.time + seconds);
}

function turn(right, down) {
  state.camera = turned(state.camera, right, down);
  redraw();
}

// By the id of its button, each action and its keys.
const ACTIONS = {
  play: [() => (state.isPlaying ? pause() : play()), " "],
  "step-back": [() => step(-STEP), "ArrowLeft"],
  "step-on": [() => step(STEP), "ArrowRight"],
  "previous-span": [() => changeSpan(-1), "PageUp"],
  "next-span": [() => changeSpan(1), "PageDown"],
  "zoom-in": [() => zoom(0.5), "+", "="],
  "zoom-out": [() => zoom(2), "-", "_"],
  earlier: [() => pan(-0.25), "Shift+ArrowLeft"],
  later: [() => pan(0.25), "Shift+ArrowRight"],
  "show-all": [() => zoom(1e9), "0"],
};
const TURNS = { ArrowLeft: [-25, 0], ArrowRight: [25, 0], ArrowUp: [0, -25], ArrowDown: [0, 25] };
for (const [id, [action]] of Object.entries(ACTIONS)) el(id).onclick = action;
el("replay").onkeydown = (event) => {
  const { target } = event, key = event.shiftKey && event.key in TURNS ? `Shift+${event.key}` : event.key;
  const isNative = target.matches("select") || (key === " " && target.matches("button, [type=checkbox]"));
  if (isNative || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = target === el("bodies") && key in TURNS
    ? () => turn(...TURNS[key])
    : Object.values(ACTIONS).find(([, ...keys]) => keys.includes(key))?.[0];
  if (!action) return;
  event.preventDefault();
  action();
};

el("played").onchange = () => {
  address.set({ recording: el("played").value, moment: null });
  shownAddress = replayAddress();
  showAddress();
};
el("curve").onchange = () => {
  state.chosenCurve = state.curve = el("curve").value;
  redraw();
};
el("scrubber").oninput = () => jump(Number(el("scrubber").value));
el("video").onerror = () => ([el("film").hidden, el("no-film").hidden] = [true, false]);
el("video").onloadedmetadata = redraw;
addEventListener("resize", redraw);
addEventListener("pagehide", pause);

let pointer;
el("bodies").onpointerdown = (event) => (pointer = event);
el("bodies").onpointermove = (event) => {
  if (event.buttons && pointer) turn(event.clientX - pointer.clientX, event.clientY - pointer.clientY);
  pointer = event;
};
// A finger that comes down may be about to scroll the page, so only its tap or its drag counts.
const jumpToPointer = (event) => jump(state.from + (event.offsetX / el("track").clientWidth) * (state.to - state.from));
el("track").onclick = jumpToPointer;
el("track").onpointerdown = (event) => (pointer = event);
el("track").onpointermove = (event) => {
  if (event.buttons && pointer && Math.abs(event.clientX - pointer.clientX) > Math.abs(event.clientY - pointer.clientY)) jumpToPointer(event);
};
el("track").onwheel = (event) => {
  if (!event.ctrlKey) return; // the wheel alone scrolls the page; a pinch on a touchpad sets ctrlKey
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.3 : 1 / 1.3);
};
