// Lays out the open recording's streams: videos and figures on the stage, plots beneath the labels.
import { byId, element } from "./dom.js";
import { openMedia } from "./media.js";
import { Plot } from "./plot.js";
import { Skeleton } from "./skeleton.js";
import { state, update, watch } from "./state.js";
import { clamp } from "./time.js";

let plots = [];
let skeletons = [];

const plotTitle = (stream, group) => (stream.groups.length > 1 ? `${stream.name} ${group.name}` : stream.name);
const isShown = (stream) => state.shown.get(stream.name) ?? (stream.default || stream.kind !== "sensor");

// A skeleton's coordinates are many, so they are plotted unasked only where there is no sensor.
function isPlotted(stream, group) {
  const usually = stream.kind !== "skeleton" || !state.recording.streams.some(({ kind }) => kind === "sensor");
  return stream.groups.length === 1 || (state.shown.get(plotTitle(stream, group)) ?? usually);
}

const storageKey = () => `shown streams\n${state.project.out}`;

// Only the plots that are scrolled into view load and draw.
const scrolledIntoView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const plot = plots.find(({ row }) => row === target);
      if (plot) Object.assign(plot, { visible: isIntersecting }).refresh();
    }
  },
  { root: byId("plots"), rootMargin: "100px" },
);

function layOut() {
  const { index, streams: all } = state.recording;
  const streams = all
    .map((stream, number) => ({ ...stream, path: `recordings/${index}/streams/${number}` }))
    .filter(isShown);
  const ofKind = (kind) => streams.filter((stream) => stream.kind === kind);
  const players = openMedia(streams.filter((stream) => stream.media));
  const [videos, sounds] = ["video", "audio"].map((kind) => players.filter(({ stream }) => stream.kind === kind));
  const tile = ({ name }, ...children) =>
    element("figure", {}, ...children, element("figcaption", { className: "text" }, name));
  skeletons = ofKind("skeleton").map((stream) => new Skeleton(stream));
  byId("stage").replaceChildren(
    ...videos.map(({ stream, node, still, cover }) => tile(stream, node, still, cover)),
    ...skeletons.map(({ stream, canvas }) => tile(stream, canvas)),
  );
  byId("stage").classList.toggle("large", !state.recording.streams.some(({ kind }) => kind === "sensor"));
  byId("stage").hidden = !videos.length && !skeletons.length;

  scrolledIntoView.disconnect();
  for (const plot of plots) plot.close();
  plots = ["sensor", "audio", "skeleton"]
    .flatMap(ofKind)
    .flatMap((stream) =>
      stream.groups
        .filter((group) => isPlotted(stream, group))
        .map((group) => new Plot(stream, group, plotTitle(stream, group))),
    );
  byId("plots").replaceChildren(
    ...ofKind("broken").map(({ name, error }) =>
      element("p", { className: "note" }, `${name} cannot be shown. ${error}`),
    ),
    ...streams
      .filter(({ note }) => note)
      .map(({ name, note }) => element("p", { className: "note" }, `${name}: ${note}`)),
    ...sounds.flatMap(({ node, cover }) => [node, cover]),
    ...plots.map(({ row }) => row),
  );
  for (const { row } of plots) scrolledIntoView.observe(row);
  byId("choose-streams").textContent =
    streams.length < all.length ? `Streams ${streams.length}/${all.length}` : "Streams";
}

function checkbox(text, name, checked) {
  const onchange = ({ target }) => {
    update({ shown: new Map(state.shown).set(name, target.checked) });
    localStorage.setItem(storageKey(), JSON.stringify([...state.shown]));
  };
  return element("label", {}, element("input", { type: "checkbox", checked, ariaLabel: name, onchange }), " ", text);
}

export function chooseStreams() {
  byId("stream-choices").replaceChildren(
    ...state.recording.streams.map((stream) => {
      const groups = stream.groups?.length > 1 ? stream.groups : [];
      const plotChoices = groups.map((group) =>
        checkbox(group.name, plotTitle(stream, group), isPlotted(stream, group)),
      );
      return element("div", {}, checkbox(stream.name, stream.name, isShown(stream)), ...plotChoices);
    }),
  );
  byId("streams").showModal();
}

// The bar beneath the stage sets its height, as a percentage of the workspace.
function startDivider() {
  const divider = byId("divider");
  const setHeight = (percent) => {
    divider.ariaValueNow = clamp(Math.round(percent), Number(divider.ariaValueMin), Number(divider.ariaValueMax));
    byId("stage").style.flexBasis = `${divider.ariaValueNow}%`;
  };
  divider.onpointerdown = ({ pointerId }) => divider.setPointerCapture(pointerId);
  divider.onpointermove = ({ pointerId, clientY }) => {
    const { top, height } = byId("workspace").getBoundingClientRect();
    if (divider.hasPointerCapture(pointerId)) setHeight((100 * (clientY - top)) / height);
  };
  divider.onkeydown = (event) => {
    const step = { ArrowUp: -3, ArrowDown: 3 }[event.key];
    if (!step) return;
    event.preventDefault();
    setHeight(Number(divider.ariaValueNow) + step);
  };
}

export function startStreams() {
  state.shown = new Map(JSON.parse(localStorage.getItem(storageKey())));
  byId("fit-plots").onchange = ({ target }) => update({ fitPlots: target.checked });
  startDivider();
  watch(["recording", "shown"], layOut);
  watch(["view", "size", "fitPlots", "connected"], () => plots.forEach((plot) => plot.refresh()));
  watch(["jumps", "playing"], () => plots.forEach((plot) => plot.showValues()));
  watch(["recording", "shown", "time", "size"], () => skeletons.forEach((skeleton) => skeleton.draw()));
}
