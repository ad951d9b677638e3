// The canvas with the worker's figure, whose parts take the colour of their RULA scores.

import { FRONT_VIEW, clearedCanvas, drawFigure, turned } from "./figure.js";

const COLOURS = { good: "#1d4f91", fair: "#e08a00", poor: "#c0271d" };
const KEYS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };
// By the joint at which a bone ends.
const PARTS = { elbow: "upper arm", wrist: "lower arm", hand: "wrist" };

const canvas = document.getElementById("figure");
let [camera, figure, parts, isDue] = [FRONT_VIEW, null, [], false];

export function grade({ score, highest }) {
  const share = (score - 1) / (highest - 1);
  return score === null || share <= 0.2 ? "good" : score >= 4 || (share === 1 && score > 2) ? "poor" : "fair";
}

function partOf(joint) {
  const [, side, name] = joint.match(/^(left|right)_(.*)/) ?? [];
  if (!side) return joint.startsWith("head") ? "neck" : "trunk";
  return PARTS[name] ? `${side} ${PARTS[name]}` : /knee|ankle|toe/.test(name) ? "legs" : "trunk";
}

function colourOf(joint) {
  const part = parts.find(({ name }) => name === partOf(joint));
  return COLOURS[part ? grade(part) : "good"];
}

function draw() {
  isDue = false;
  const [context, width, height] = clearedCanvas(canvas);
  if (!figure) return;
  drawFigure(context, figure, { middle: width / 2, height, camera, colour: colourOf("head"), colourOf });
  canvas.dispatchEvent(new CustomEvent("drawn", { detail: { figure, camera } }));
}

function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

export function showFigure({ joints, bones, points }) {
  figure = { joints, bones, points: points.map((point) => point.map((value) => value ?? NaN)) };
  redraw();
}

export function colourParts(scored) {
  parts = scored;
  redraw();
}

function turn(right, down) {
  camera = turned(camera, right, down);
  redraw();
}

canvas.onpointerdown = (down) => {
  let last = down;
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => {
    turn(move.clientX - last.clientX, move.clientY - last.clientY);
    last = move;
  };
};
canvas.onlostpointercapture = () => (canvas.onpointermove = null);
canvas.onkeydown = (event) => {
  if (!KEYS[event.key] || event.altKey) return;
  event.preventDefault();
  turn(...KEYS[event.key]);
};
new ResizeObserver(redraw).observe(canvas);
