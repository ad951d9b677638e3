// Videos and sound files, kept in step with the playhead.
import { get, RequestFailed, sleep } from "./api.js";
import { byId, element, showText } from "./dom.js";
import { state, update, watch } from "./state.js";
import { clamp, clockText } from "./time.js";

const POLL_SECONDS = 0.5;
const IN_STEP = 0.04; // seconds off that are left alone
const CATCH_UP = 0.5; // up to here a player catches up by its speed, and beyond by seeking
const INTO_FRAME = 0.001; // so that rounding never shows the frame before

let players = []; // {stream, node, still, cover, problem, isConverting, parkedAt: the second that it was paused at}
let seenJumps = 0;

const covers = ({ stream }) => stream.start - INTO_FRAME <= state.time && state.time <= stream.end;
const isRunning = (player) =>
  covers(player) && player.node.readyState && !player.node.paused && !player.node.ended && !player.problem;

// The one that is heard leads, since a change of its speed would be heard.
function leader() {
  const running = players.filter(isRunning);
  return running.find(({ node }) => !node.muted) ?? running[0];
}

// The recording's time by the leading player, if any is playing.
export function mediaTime() {
  const player = leader();
  return player && player.stream.media.start + player.stream.media.speed * player.node.currentTime;
}

// While a video is being converted, its frames are fetched one at a time, as fast as they come.
function showStill(player) {
  const { stream, still } = player;
  still.hidden = !(player.isConverting && stream.kind === "video" && covers(player));
  if (still.hidden || !still.complete) return;
  const second = (state.time - stream.media.start) / stream.media.speed + INTO_FRAME;
  const address = `${stream.media.url}/still?at=${second.toFixed(4)}`;
  still.onload = () => players.includes(player) && showStill(player);
  if (still.getAttribute("src") !== address) still.src = address;
}

function keepInStep(player, jumped) {
  const { stream, node, cover } = player;
  const absence =
    state.time < stream.start ? `starts at ${clockText(stream.start)}` : `ended at ${clockText(stream.end)}`;
  const message = player.problem || (stream.kind === "video" && !covers(player) ? `This video ${absence}.` : "");
  showText(cover, message);
  node.muted = state.sound !== stream.name;
  showStill(player);
  if (!node.readyState || player.problem) return;
  const target = clamp((state.time - stream.media.start) / stream.media.speed, 0, node.duration);
  if (!state.playing || !covers(player) || target > node.duration - IN_STEP) {
    node.pause();
    if (covers(player) && player.parkedAt !== target) node.currentTime = target + INTO_FRAME;
    player.parkedAt = covers(player) ? target : null;
  } else {
    player.parkedAt = null;
    keepPlaying(player, target, jumped);
  }
}

// `target` is the second of the file that should be playing. The leader is only moved by a jump of the playhead.
function keepPlaying(player, target, jumped) {
  const { stream, node } = player;
  const behind = target - node.currentTime;
  const leads = player === leader();
  const outOfStep = Math.abs(behind) > IN_STEP;
  const farOff = !leads && !node.seeking && Math.abs(behind) > CATCH_UP * Math.max(1, state.speed);
  const seeks = jumped || node.paused ? outOfStep : farOff;
  if (seeks) node.currentTime = target;
  const correction = outOfStep && !seeks && !leads ? 1 + 0.15 * Math.sign(behind) : 1;
  const rate = (correction * state.speed) / stream.media.speed;
  if (node.playbackRate !== rate) node.playbackRate = rate;
  if (node.paused) node.play().catch(() => {}); // it rejects when a pause overtakes it
}

function keepAllInStep() {
  const jumped = state.jumps !== seenJumps;
  seenJumps = state.jumps;
  for (const player of players) keepInStep(player, jumped);
}

// The server converts what a browser cannot decode, which may take a while.
async function loadWhenReady(player) {
  const { stream, node } = player;
  const report = (problem, isConverting = false) => {
    Object.assign(player, { problem, isConverting });
    keepAllInStep();
  };
  node.onloadedmetadata = () => {
    player.parkedAt = null;
    report("");
  };
  node.onerror = () => report(`${stream.name} cannot be played. ${node.error.message}`);
  for (; players.includes(player); await sleep(POLL_SECONDS)) {
    try {
      const { ready, progress, error } = await get(`${stream.path}/media/status`);
      if (!players.includes(player)) return;
      if (error) return report(error);
      if (ready) return void (node.src = stream.media.url);
      report(`Converting ${stream.name} to play with sound${progress ? `: ${Math.round(100 * progress)}%` : "…"}`, true);
    } catch (error) {
      if (!(error instanceof RequestFailed)) throw error;
      if (!error.serverIsGone) return report(error.message);
    }
  }
}

// Replaces the players with ones for `streams`, and returns them. A cover says why nothing plays.
export function openMedia(streams) {
  for (const { node } of players) {
    node.onerror = null;
    node.removeAttribute("src");
    node.load(); // frees its connection and its decoder
  }
  players = streams.map((stream) => ({
    stream,
    node: element(stream.kind, { preload: "auto", playsInline: true, ariaLabel: stream.name }),
    still: element("img", { className: "still", alt: stream.name, hidden: true }),
    cover: element("p", { className: stream.kind === "video" ? "cover" : "note", hidden: true }),
    problem: "",
  }));
  players.forEach(loadWhenReady);
  offerSounds(streams);
  return players;
}

let chosenSound; // by the user, and kept for other recordings; "" is none

function offerSounds(streams) {
  const hasTrack = (video) => state.recording.streams.some(({ name }) => name === `${video.name}.audio`);
  const videos = streams.filter((stream) => stream.kind === "video" && hasTrack(stream));
  const names = [...videos, ...streams.filter(({ kind }) => kind === "audio")].map(({ name }) => name);
  const sound = chosenSound === "" || names.includes(chosenSound) ? chosenSound : (names[0] ?? "");
  byId("sound").replaceChildren(...names.map((name) => new Option(`Sound: ${name}`, name)), new Option("No sound", ""));
  Object.assign(byId("sound"), { hidden: !names.length, value: sound });
  update({ sound });
}

export function startMedia() {
  byId("sound").onchange = ({ target }) => update({ sound: (chosenSound = target.value) });
  watch(["connected"], () => state.connected && players.filter(({ node }) => node.error).forEach(loadWhenReady));
  watch(["time", "jumps", "playing", "speed", "sound"], keepAllInStep);
}
