// The 3D figure, as the skill page and the review page draw it. Points are [x, y, z] in mm, z up.

export const FRONT_VIEW = { yaw: 0.6, pitch: 0.15 };

// The camera after a drag of so many pixels.
export function turned({ yaw, pitch }, right, down) {
  return { yaw: yaw + right / 100, pitch: Math.max(-0.3, Math.min(1.4, pitch + down / 200)) };
}

// [context, width, height], in CSS pixels and sharp on any screen.
export function clearedCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "13px system-ui, sans-serif", lineCap: "round", lineJoin: "round" });
  return [context, width, height];
}

// A point whose y is NaN breaks the line.
export function line(context, points, colour, width) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).beginPath();
  points.forEach(([x, y], n) => (n && !isNaN(points[n - 1][1]) ? context.lineTo(x, y) : context.moveTo(x, y)));
  context.stroke();
}

// `points` has a point for each name in `joints`, of NaN where the joint is lost. The left side is paler.
// `colourOf` gives a bone a colour of its own, by the joint at which it ends.
export function drawFigure(context, { joints, bones, points }, { middle, height, camera, colour, colourOf = () => colour, mirrored = false }) {
  const project = ([x, y, z]) => {
    const side = y * Math.cos(camera.yaw) + x * Math.sin(camera.yaw);
    const depth = x * Math.cos(camera.yaw) - y * Math.sin(camera.yaw);
    const up = (z - 900) * Math.cos(camera.pitch) - depth * Math.sin(camera.pitch);
    const scale = (height / 2500) * (6000 / (6000 - depth));
    return [middle + side * scale, height * 0.53 - up * scale, depth];
  };
  for (let n = -600; n <= 600; n += 300) {
    line(context, [[n, -600, 0], [n, 600, 0]].map(project), "#d5dbe3", 1);
    line(context, [[-600, n, 0], [600, n, 0]].map(project), "#d5dbe3", 1);
  }
  const projected = points.map(([x, y, z]) => project([x, mirrored ? -y : y, z]));
  for (const [a, b] of [...bones].sort((p, q) => projected[p[1]][2] - projected[q[1]][2])) {
    context.globalAlpha = joints[b].startsWith(mirrored ? "right" : "left") ? 0.5 : 1;
    line(context, [projected[a], projected[b]], colourOf(joints[b]), height / 48);
  }
  context.globalAlpha = 1;
  const [head, tip] = ["head", "head_tip"].map((name) => projected[joints.indexOf(name)]);
  if (head) {
    Object.assign(context, { fillStyle: colour }).beginPath();
    context.arc((tip ?? head)[0], tip ? tip[1] : head[1] - height / 32, height / 25, 0, 7);
    context.fill();
  }
}
