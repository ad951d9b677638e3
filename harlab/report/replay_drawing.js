// Draws one instant of the replay: the figures, the track, the video and their captions.
// `state` is that of replay.js.
const el = (id) => document.getElementById(id);
/** "12.5 s", or "17:35.6" from two minutes. */
function clock(seconds) {
  const tenths = Math.round(10 * seconds), rest = ((tenths % 600) / 10).toFixed(1);
  return tenths < 1200 ? `${seconds.toFixed(1)} s` : `${Math.floor(tenths / 600)}:${rest.padStart(4, "0")}`;
}
const WORKER = "#1d4f91", REFERENCE = "#228833", INK = "#1f2933", MARK = "#cc3311";
const UNSEEN_POINT = -32768, UNSEEN_LEVEL = 255;

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const within = (time, start, end) => start - 1e-6 <= time && time <= end + 1e-6;

function unpacked(clip) {
  clip.xyz ??= new Int16Array(bytes(clip.points).buffer);
  clip.level ??= bytes(clip.levels);
  clip.rulaLevel ??= bytes(clip.rula ?? ""); // references of release 0.2.0 have none
  return clip;
}
const endOf = (clip) => clip.start + clip.frames / clip.rate;
const frameAt = (clip, time) => clamp((time - clip.start) * clip.rate, 0, clip.frames - 1);
const otherSide = (name) => name.replace(/left|right/, (side) => (side === "left" ? "right" : "left"));

/** The level of the nearest frame: there is none between two levels. */
function rulaAt(clip, time) {
  const frame = Math.round((time - clip.start) * player.rula.rate);
  return clip.rulaLevel[clamp(frame, 0, clip.rulaLevel.length - 1)] || NaN;
}

/** A function from time to the curve's value, which is NaN where it was not seen. */
function curveOf(clip, name, mirrored) {
  if (name === "RULA") return (time) => rulaAt(clip, time);
  const column = clip.curves.findIndex(([curve]) => curve === (mirrored ? otherSide(name) : name));
  if (column < 0) return () => NaN;
  const [, , low, high] = clip.curves[column];
  const sign = mirrored && /side bend|(trunk|neck) rotation/.test(name) ? -1 : 1;
  return (time) => {
    const at = frameAt(clip, time);
    const [a, b] = [Math.floor(at), Math.ceil(at)].map((frame) => clip.level[frame * clip.curves.length + column]);
    return Math.max(a, b) === UNSEEN_LEVEL ? NaN : sign * (low + ((a + (at % 1) * (b - a)) / 254) * (high - low));
  };
}

/** The reference of a span, and a function from the span's time to the reference's. */
function referenceOf(span) {
  if (!span?.reference) return [];
  const typical = player.references[span.activity];
  const clip = unpacked(typical.name === span.reference ? typical : typical.of_another), length = (clip.frames - 1) / clip.rate;
  return [clip, (time) => clip.start + clamp((time - span.start) / (span.end - span.start), 0, 1) * length];
}

function drawBodies({ entry, span, time, camera }) {
  const [context, width, height] = clearedCanvas(el("bodies")), [reference, warp] = referenceOf(span);
  function drawBody(share, clip, seconds, mirrored, colour, title) {
    Object.assign(context, { fillStyle: colour, textAlign: "center" }).fillText(title, share * width, 16, 0.46 * width);
    if (!clip?.joints.length) return;
    const at = frameAt(clip, seconds), size = clip.joints.length * 3;
    const points = clip.joints.map((_, joint) => [0, 1, 2].map((axis) => {
      const [a, b] = [Math.floor(at), Math.ceil(at)].map((frame) => clip.xyz[frame * size + joint * 3 + axis]);
      return Math.min(a, b) === UNSEEN_POINT ? NaN : a + (at % 1) * (b - a);
    }));
    drawFigure(context, { ...clip, points }, { middle: share * width, height, camera, colour, mirrored });
  }
  const offset = entry.spans.length ? Math.min(0.25, (0.6 * height) / width) : 0;
  drawBody(0.5 - offset, entry.clip, time, false, WORKER, entry.worker);
  const title = reference ? `reference: ${reference.name}${span.flip ? ", mirrored" : ""}` : "no reference here";
  if (offset) drawBody(0.5 + offset, reference, warp?.(time), span?.flip, REFERENCE, title);
}

function drawSpans(context, x, { entry, span: chosen, from, to }) {
  for (const span of entry.spans.filter(({ start, end }) => end > from && start < to)) {
    const left = Math.max(0, x(span.start)), right = Math.min(x(to), x(span.end));
    context.fillStyle = player.colours[span.activity];
    context.globalAlpha = span === chosen ? 0.55 : 0.25;
    context.fillRect(left, 0, Math.max(1, right - left - 1), 22);
    Object.assign(context, { globalAlpha: 1, fillStyle: INK });
    if (context.measureText(span.label).width < right - left - 6) context.fillText(span.label, left + 4, 16);
    span.repetitions.forEach(([start, end], index) => {
      const room = x(end) - x(start);
      if (room < 3) return;
      line(context, [[x(start), 36], [x(start), 25], [x(end), 25], [x(end), 36]], "#52606d", 1);
      const spare = room - context.measureText(index + 1).width;
      if (spare > 4) context.fillText(index + 1, x(start) + spare / 2, 38);
    });
  }
}

function drawTrack(state) {
  const { entry, span, moment, time, from, to, curve } = state;
  const [context, width, height] = clearedCanvas(el("track")), top = entry.spans.length ? 48 : 10, bottom = height - 24;
  const x = (seconds) => ((seconds - from) / (to - from)) * width;
  drawSpans(context, x, state);
  const times = Array.from({ length: width }, (_, pixel) => from + (pixel / width) * (to - from));
  const [reference, warp] = referenceOf(span), ofReference = reference && curveOf(reference, curve, span.flip);
  const curves = [
    [REFERENCE, times.map((at) => (reference && within(at, span.start, span.end) ? ofReference(warp(at)) : NaN))],
    [WORKER, times.map(curveOf(entry.clip, curve, false))],
  ];
  const seen = curves.flatMap(([, values]) => values).filter(isFinite), least = Math.min(...seen);
  const [low, high] = curve === "RULA" ? [1, 7] : [least, Math.max(...seen, least + 1)];
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);
  const levels = !seen.length ? [] : curve === "RULA" ? [1, 3, 5, 7] : [low, high];
  for (const level of levels) line(context, [[0, y(level)], [width, y(level)]], "#e3e7ed", 1);
  for (const [colour, values] of curves) line(context, values.map((value, pixel) => [pixel, y(value)]), colour, 1.5);
  Object.assign(context, { fillStyle: "#52606d", strokeStyle: "#fff", lineWidth: 4 });
  for (const level of levels) {
    const label = [withUnit(entry.clip, curve, level), 2, y(level) + 4];
    context.strokeText(...label);
    context.fillText(...label);
  }
  context.fillText(clock(from), 2, height - 3);
  Object.assign(context, { textAlign: "right" }).fillText(clock(to), width - 2, height - 3);
  if (moment?.at != null) line(context, [[x(moment.at), 0], [x(moment.at), bottom + 6]], MARK, 4);
  line(context, [[x(time), 0], [x(time), bottom + 6]], INK, 2);
}

function withUnit(clip, curve, value) {
  if (isNaN(value)) return "not seen";
  const unit = clip.curves.find(([name]) => name === curve)?.[1] ?? "";
  const number = unit.startsWith("m") ? value.toFixed(1) : Math.round(value);
  return `${number} ${unit}`.replace(" degrees", "°").trim();
}

function showCaptions({ entry, span, moment, time, curve }) {
  const { clip } = entry, [reference, warp] = referenceOf(span), isInSpan = span && within(time, span.start, span.end);
  el("why").hidden = !(moment?.says && within(time, ...moment.played));
  el("why").textContent = moment?.says ?? "";
  el("says").textContent = span ? `${isInSpan ? "This" : "Last"} span, ${span.label}: ${span.says}` : "Between activities";
  el("says").hidden = !entry.spans.length;
  const repetition = (isInSpan && span.repetitions.findLastIndex(([start, end]) => within(time, start, end)) + 1) || 0;
  el("now").textContent = [
    clock(time),
    span && !isInSpan && "between activities",
    repetition && `repetition ${repetition} of ${span.repetitions.length}`,
    player.rula.words[rulaAt(clip, time) - 1],
  ].filter(Boolean).join(" · ");
  el("reading").textContent = `${entry.worker}: ${withUnit(clip, curve, curveOf(clip, curve, false)(time))}`;
  el("reference-reading").textContent = reference ? `reference: ${withUnit(clip, curve, curveOf(reference, curve, span.flip)(warp(time)))}` : "";
  el("meaning").textContent = player.curves[curve][1];
  Object.assign(el("scrubber"), { value: time, ariaValueText: clock(time) });
}

/** Keeps the video at the replay's time, with a frame around the person who is followed. */
function showVideo(state) {
  const film = player.videos[state.entry.recording];
  if (!film) return;
  const video = el("video"), time = Math.max(0, (state.time - film.start) * film.speed);
  const runs = state.isPlaying && time < video.duration;
  if (!(runs && video.seeking) && Math.abs(video.currentTime - time) > (runs ? 0.25 : 0.001)) video.currentTime = time;
  if (runs && video.paused && !video.ended) video.play().catch(() => {}); // a pause may come before it starts
  if (!runs) video.pause();
  film.box ??= bytes(film.boxes);
  const step = Math.min(Math.round(time * film.rate), film.box.length / 4 - 1);
  const [left, top, right, bottom] = [...film.box.slice(4 * step, 4 * step + 4)].map((level) => level / 2.55);
  el("followed").hidden = !right;
  el("followed").style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

function drawReplay(state) {
  if (state.entry.clip.joints.length) drawBodies(state);
  drawTrack(state);
  showCaptions(state);
  showVideo(state);
}
