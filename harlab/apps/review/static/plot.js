// One group of a stream's channels over the view. It draws at once from what it has, and again when finer samples come.
import { clearedCanvas, line } from "../report/figure.js";
import { get, ignoreFailure } from "./api.js";
import { channelColour, QUIET, RULE } from "./colours.js";
import { element, setText, swatch } from "./dom.js";
import { axisTicks } from "./lanes.js";
import { state } from "./state.js";
import { clamp, indexAt, keptWithin, lengthOf, scaleOf, widened } from "./time.js";

const MARGIN = 0.5; // of the view, loaded on each side so that panning finds samples ready
const REQUEST_DELAY = 50; // ms; a turn of the wheel is many zooms
const MOST_COLUMNS = 4096; // in one answer of the server
const LISTED_CHANNELS = 4;
const DOT_SPACING = 7; // pixels between samples from which each gets a dot

const numberText = (value) => String(Number(value.toPrecision(Math.abs(value) < 1000 ? 3 : 6))).replace("-", "−");
const encloses = (outer, inner) => outer.start <= inner.start + 1e-9 && inner.end <= outer.end + 1e-9;

// A piece is the server's answer with the range that was asked for. Returns the indices that are needed to draw `range`.
function indicesIn({ times }, range) {
  const [first, last] = [
    Math.max(0, indexAt(times, range.start)),
    Math.min(times.length - 1, indexAt(times, range.end) + 1),
  ];
  return Array.from({ length: last - first + 1 }, (_, n) => first + n);
}

export class Plot {
  constructor(stream, group, title) {
    Object.assign(this, { stream, group, visible: false, fine: null, coarse: null, request: null, timer: null });
    this.canvas = element("canvas", { role: "img", ariaLabel: `Plot of ${title}` });
    const names = group.channels.map((channel) => stream.channels[channel]);
    this.unit = stream.units[group.channels[0]] ?? "";
    this.values =
      stream.kind === "audio" ? [] : names.slice(0, LISTED_CHANNELS).map(() => element("span", { className: "value" }));
    const legend = this.values.map((value, n) => {
      const inTitle = stream.groups.length > 1 && names[n].startsWith(group.name);
      const name = inTitle ? names[n].slice(group.name.length).replace(/^[\W_]+/, "") : names[n];
      return element(
        "span",
        { className: "channel" },
        swatch(channelColour(n)),
        element("span", { className: "text" }, name),
        value,
      );
    });
    const heading = element(
      "span",
      { className: "name", title: `${title}: ${names.join(", ")}` },
      element("b", {}, title),
      ...legend,
    );
    this.row = element("div", { className: stream.events ? "row events" : "row" }, heading, this.canvas);
  }

  columns() {
    return Math.min(this.canvas.clientWidth, MOST_COLUMNS / (1 + 2 * MARGIN));
  }

  suffices(piece) {
    if (!piece || !encloses(piece, state.view)) return false;
    return piece.mode === "samples" || lengthOf(piece) / piece.width <= (1.4 * lengthOf(state.view)) / this.columns();
  }

  // Asks for the samples of the view, unless they are here or on their way. An outdated request is dropped.
  async load() {
    this.timer = null;
    if (!this.visible || [this.fine, this.coarse, this.request].some((piece) => this.suffices(piece))) return;
    this.request?.controller.abort();
    const range = keptWithin(widened(state.view, MARGIN * lengthOf(state.view)), state.recording);
    const width = clamp(Math.ceil((this.columns() * lengthOf(range)) / lengthOf(state.view)), 1, MOST_COLUMNS);
    const request = (this.request = { ...range, width, controller: new AbortController() });
    const query = { ...range, width, channels: this.group.channels };
    const answer = await get(`${this.stream.path}/samples`, query, request.controller.signal).catch((error) => {
      ignoreFailure(error);
      if (request === this.request) this.problem = error.message;
    });
    if (request !== this.request) return;
    this.request = null;
    if (answer) {
      this.problem = null;
      this.fine = { ...answer, ...range, width };
      if (!this.coarse || lengthOf(range) >= lengthOf(this.coarse)) this.coarse = this.fine;
    }
    this.draw();
  }

  refresh() {
    if (!this.visible) return;
    this.draw();
    this.timer ??= setTimeout(() => this.load(), this.coarse ? REQUEST_DELAY : 0);
  }

  close() {
    this.visible = false;
    this.request?.controller.abort();
    this.request = null;
  }

  // [low, high] of the vertical axis.
  limits(piece) {
    let { low, high } = this.group;
    if (state.fitPlots && piece) {
      const indices = indicesIn(piece, state.view);
      const values = (piece.values ?? [...piece.low, ...piece.high]).flatMap((channel) =>
        indices.map((index) => channel[index]),
      );
      const known = values.filter((value) => value !== null);
      if (known.length) [low, high] = [Math.min, Math.max].map((extreme) => known.reduce((a, b) => extreme(a, b)));
    }
    return high > low ? [low, high] : [low - 1, low + 1];
  }

  draw() {
    const [context, width, height] = clearedCanvas(this.canvas);
    const x = scaleOf(state.view, width);
    context.fillStyle = RULE;
    for (const { time } of axisTicks(width)) context.fillRect(Math.round(x(time)), 0, 1, height);
    const best = [this.fine, this.coarse].find((piece) => this.suffices(piece));
    const [low, high] = this.limits(best ?? this.fine);
    const y = (value) =>
      value === null ? NaN : clamp(height - 5 - ((value - low) / (high - low)) * (height - 10), -height, 2 * height);
    if (!best && this.coarse && this.coarse !== this.fine) {
      context.globalAlpha = 0.4;
      this.drawPiece(context, this.coarse, x, y);
      context.clearRect(x(this.fine.start), 0, x(this.fine.end) - x(this.fine.start), height);
      context.globalAlpha = 1;
    }
    if (best ?? this.fine) this.drawPiece(context, best ?? this.fine, x, y);
    Object.assign(context, { font: "10px system-ui, sans-serif", fillStyle: QUIET, strokeStyle: "#fff", lineWidth: 3 });
    const absent = this.stream.end < state.view.start || this.stream.start > state.view.end;
    const note = this.problem ?? (absent ? "No samples here" : this.fine ? "" : "Loading…");
    for (const [text, top] of [
      [`${numberText(high)} ${this.unit}`, 10],
      [numberText(low), height - 3],
      [note, height / 2 + 3],
    ]) {
      context.strokeText(text, 3, top);
      context.fillText(text, 3, top);
    }
    this.canvas.dataset.shows = best?.mode ?? "";
    this.showValues();
  }

  drawPiece(context, piece, x, y) {
    const indices = indicesIn(piece, state.view);
    const left = (index) => x(piece.times[index]);
    this.group.channels.forEach((_, n) => {
      const colour = channelColour(n);
      context.fillStyle = colour;
      if (piece.mode === "envelope") {
        const columnWidth = Math.max(1, x(lengthOf(piece) / piece.width) - x(0));
        return drawEnvelope(
          context,
          indices.map((index) => [left(index), y(piece.high[n][index]), y(piece.low[n][index])]),
          columnWidth,
        );
      }
      const points = indices.map((index) => [left(index), y(piece.values[n][index])]);
      if (!this.stream.events) line(context, points, colour, 1.1);
      const sparse = this.stream.events || points.length * DOT_SPACING < this.canvas.clientWidth;
      points.forEach(([across, down], index) => {
        const alone = isNaN(points[index - 1]?.[1]) && isNaN(points[index + 1]?.[1]);
        if (sparse || alone) context.fillRect(across - 1.75, down - 1.75, 3.5, 3.5);
      });
    });
  }

  // The samples at the playhead, once the view is close enough to have them.
  showValues() {
    const piece =
      !state.playing &&
      [this.fine, this.coarse].find((candidate) => candidate?.mode === "samples" && this.suffices(candidate));
    const known =
      piece && !this.stream.events && piece.start <= state.time && state.time <= Math.min(piece.end, this.stream.end);
    const index = known ? indexAt(piece.times, state.time + 1e-6) : -1;
    this.values.forEach((node, n) => {
      const value = index < 0 ? null : piece.values[n][index];
      setText(node, value === null ? "" : numberText(value));
    });
  }
}

// `columns` are [x, top, bottom], with NaN in gaps. Each reaches to the one before, so that a steep line stays joined.
function drawEnvelope(context, columns, width) {
  const alpha = context.globalAlpha;
  context.globalAlpha = 0.65 * alpha;
  context.beginPath();
  columns.forEach(([x, top, bottom], n) => {
    const [, lastTop, lastBottom] = n && !isNaN(columns[n - 1][1]) ? columns[n - 1] : columns[n];
    const [from, to] = [Math.min(top, lastBottom), Math.max(bottom, lastTop)];
    context.rect(x - width / 2, from - 0.5, width, to - from + 1);
  });
  context.fill();
  context.globalAlpha = alpha;
}
