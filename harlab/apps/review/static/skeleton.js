// A skeleton stream as a 3D figure at the playhead. Its poses are loaded a piece at a time.
import { clearedCanvas, drawFigure, FRONT_VIEW, turned } from "../report/figure.js";
import { get, ignoreFailure } from "./api.js";
import { BLUE, QUIET } from "./colours.js";
import { element } from "./dom.js";
import { state } from "./state.js";
import { indexAt } from "./time.js";

const PIECE_SECONDS = 10;
const KEPT_PIECES = 12;
const TURNS = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

let camera = FRONT_VIEW;

export class Skeleton {
  constructor(stream) {
    this.stream = stream;
    this.pieces = new Map();
    this.loading = false;
    this.longestStep = Math.max(0.25, 2 / stream.rate); // between frames; a longer one is a gap
    const name = `${stream.name} as a 3D figure. Drag it or use the arrow keys to turn it.`;
    this.canvas = element("canvas", { tabIndex: 0, role: "application", ariaLabel: name, title: name });
    let last = null;
    this.canvas.onpointerdown = (event) => {
      last = event;
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      if (!this.canvas.hasPointerCapture(event.pointerId)) return;
      this.turn(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    this.canvas.onkeydown = (event) => {
      if (!(event.key in TURNS)) return;
      event.preventDefault();
      this.turn(...TURNS[event.key]);
    };
  }

  turn(right, down) {
    camera = turned(camera, right, down);
    this.draw();
  }

  // One request at a time, so that scrubbing asks only for where the playhead is by then.
  async load(number) {
    const range = { start: number * PIECE_SECONDS - 1, end: (number + 1) * PIECE_SECONDS + 1 };
    if (this.loading || this.pieces.has(number)) return;
    this.loading = true;
    const piece = await get(`${this.stream.path}/poses`, range).catch(ignoreFailure);
    if (!piece) return void setTimeout(() => (this.loading = false), 1000);
    this.loading = false;
    this.pieces.set(number, piece);
    if (this.pieces.size > KEPT_PIECES) this.pieces.delete(this.pieces.keys().next().value);
    if (this.canvas.isConnected) this.draw();
  }

  // The joints between the two frames around the playhead, or null in a gap.
  pointsIn({ times, points }) {
    const before = Math.max(0, indexAt(times, state.time));
    if (!times.length || Math.abs(state.time - times[before]) > this.longestStep) return null;
    const after =
      times[before + 1] - times[before] <= this.longestStep && state.time > times[before] ? before + 1 : before;
    const share = after > before ? (state.time - times[before]) / (times[after] - times[before]) : 0;
    return this.stream.joints.map((_, joint) =>
      [0, 1, 2].map((axis) => {
        const [a, b] = [before, after].map((frame) => points[frame][3 * joint + axis] ?? NaN);
        return a + share * (b - a);
      }),
    );
  }

  draw() {
    const number = Math.floor(state.time / PIECE_SECONDS);
    const piece = this.pieces.get(number);
    if (!piece || state.playing) this.load(piece ? number + 1 : number);
    const [context, width, height] = clearedCanvas(this.canvas);
    const points = piece && this.pointsIn(piece);
    if (points) drawFigure(context, { ...this.stream, points }, { middle: width / 2, height, camera, colour: BLUE });
    else
      Object.assign(context, { fillStyle: QUIET, textAlign: "center" }).fillText(
        piece ? "No pose here" : "Loading…",
        width / 2,
        height / 2,
      );
  }
}
