// Going from one moment worth a look to the next, across recordings.
import { get, Refusal } from "./api.js";
import { byId, say, setText } from "./dom.js";
import { spansOf } from "./labels.js";
import { goTo } from "./navigation.js";
import { playSelection } from "./player.js";
import { currentSpan, requireSelection, select, selectSpan } from "./selection.js";
import { hasClass, overlap, unlabelledParts } from "./spans.js";
import { state, update, watch } from "./state.js";
import { lengthOf } from "./time.js";

const SIMILAR_COUNT = 10;
const REMEMBERED = 50; // a skipped moment may come back after this many others

const visited = [];
let position = -1; // in `visited`; before its end after "Back"
let searching = false;

const sameMoment = (a, b) => a.recording === b.recording && overlap(a, b);

// The model takes some seconds to learn of new labels, so it may still offer a moment that has them.
function isUnlabelled(moment) {
  const parts = unlabelledParts(spansOf(moment.recording), moment);
  return parts.reduce((seconds, part) => seconds + lengthOf(part), 0) > lengthOf(moment) / 2;
}

async function show(moment) {
  if (!(await goTo(moment.recording, moment))) return;
  const span = !isUnlabelled(moment) && state.spans.find((other) => overlap(other, moment));
  if (span) selectSpan(span);
  else select({ start: moment.start, end: moment.end, moment });
  playSelection();
}

function nextSimilar() {
  if (!state.similar) return null;
  const [moment, ...moments] = state.similar.moments.filter(isUnlabelled);
  update({ similar: moment ? { ...state.similar, moments } : null });
  return moment;
}

// The best moment that was not shown lately; failing that, the one that was skipped longest ago.
async function nextVaried() {
  const recent = visited.slice(-REMEMBERED);
  const moments = (await get("moments", { count: recent.length + 10 })).moments.filter(isUnlabelled);
  const lastShown = (moment) => recent.findLastIndex((other) => sameMoment(other, moment));
  if (moments.length) return moments.reduce((best, moment) => (lastShown(moment) < lastShown(best) ? moment : best));
  throw new Refusal(
    state.status?.activity === "preparing"
      ? "The recordings are still being prepared, so there are no moments yet. You can label by hand meanwhile."
      : state.status?.problem || "No unlabelled moment is left to suggest.",
  );
}

export async function nextMoment() {
  if (searching) return;
  searching = true;
  select(null); // a class key that comes early must not relabel the last moment
  try {
    if (position === visited.length - 1) visited.push(nextSimilar() ?? (await nextVaried()));
    await show(visited[++position]);
  } finally {
    searching = false;
  }
}

export async function previousMoment() {
  if (position < 1) throw new Refusal("There is no earlier moment.");
  await show(visited[--position]);
}

// Labels or accepts, and then goes on if that was a moment.
export function thenAdvance(labelling) {
  const moment = state.selection?.moment;
  labelling();
  if (visited.includes(moment)) position = visited.indexOf(moment); // undo may have brought an earlier one back
  if (moment && byId("advance").checked) return nextMoment();
}

export async function findSimilar() {
  const { start, end } = currentSpan() ?? requireSelection();
  const { moments } = await get(`recordings/${state.recording.index}/similar`, { start, end, count: SIMILAR_COUNT });
  if (!moments.length) throw new Refusal("Nothing like this is left unlabelled.");
  update({ similar: { moments, total: moments.length } });
  visited.length = position + 1;
  await nextMoment();
}

export function stopSimilar() {
  update({ similar: null });
  say("The next moments are varied again.");
}

let lastDisagreement = null;

export async function showDisagreement(row) {
  lastDisagreement = row;
  if (!(await goTo(row.recording, row))) return;
  const span = state.spans.find((other) => overlap(other, row) && hasClass(other, row.label));
  if (!span) throw new Refusal("That label has been changed since.");
  selectSpan(span);
  playSelection();
  say(`A model that never saw this label says “${row.predicted}”. A class key changes it.`);
}

export function nextDisagreement() {
  const rows = state.disagreements;
  if (!rows.length) throw new Refusal("The model disagrees with none of your labels.");
  const index = lastDisagreement ? rows.findIndex((row) => sameMoment(row, lastDisagreement)) : -1;
  return showDisagreement(rows[(index + 1) % rows.length]);
}

function guideText() {
  const { selection, similar, classes, status } = state;
  if (!selection?.moment) {
    return status?.activity === "preparing"
      ? "The model is looking through the recordings. You can label by hand meanwhile."
      : "Plays the moment that is most worth labelling, in any recording.";
  }
  const reason = selection.moment.reason.replace(/\.$/, "").replace(/^./, (letter) => letter.toUpperCase());
  const count = similar ? ` (${similar.total - similar.moments.length} of ${similar.total})` : "";
  return `${reason}${count}. ${classes.length ? "Choose its class, or press N to skip it." : "Press C and name what happens here."}`;
}

export function startMoments() {
  watch(["selection", "similar", "classes", "status"], () => {
    setText(byId("guide"), guideText());
    byId("stop-similar").hidden = !state.similar;
  });
}
