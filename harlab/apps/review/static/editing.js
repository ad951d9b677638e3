// The commands that change spans. Each makes one edit, which is saved at once and can be undone.
import { ignoreFailure, Refusal } from "./api.js";
import { ask } from "./dialogs.js";
import { announce, say } from "./dom.js";
import { remember } from "./history.js";
import { commit, load, spansOf } from "./labels.js";
import { goTo, reveal, seek } from "./navigation.js";
import { currentSpan, playhead, requireSelection, requireSpan, select, selectSpan } from "./selection.js";
import {
  accepted,
  canApply,
  extentOf,
  holds,
  intersection,
  inverse,
  joined,
  overlap,
  replacing,
  resized,
  sameSpan,
  split,
  unlabelledParts,
  withValue,
} from "./spans.js";
import { state, update } from "./state.js";
import { keptWithin, lengthOf, rangeText, shifted, toMilliseconds } from "./time.js";

const CHANGED_ELSEWHERE = "That span has been changed in another tab or program since, so it stays as it is.";

// Makes an edit of the history again, and shows the user where. `selection` is for an edit that leaves no span.
async function repeat(index, edit, selection) {
  const elsewhere = index !== state.recording.index;
  if (elsewhere) await load(index).catch(ignoreFailure);
  if (!canApply(spansOf(index), edit)) throw new Refusal(CHANGED_ELSEWHERE);
  commit(index, edit);
  const range = extentOf([...edit.removed, ...edit.added]);
  if ((elsewhere || state.opening) && !(await goTo(index, range))) return;
  update({ playing: null });
  if (!overlap(range, state.view)) {
    reveal(range);
    seek(range.start);
  }
  if (edit.added.length) selectSpan(edit.added[0]);
  else select(selection);
}

// `title` says what was done, as in "Split sand". The first new span becomes the selection.
export function makeEdit(title, edit, index = state.recording.index) {
  const { removed, added } = edit;
  if (removed.length === added.length && removed.every((span, n) => sameSpan(span, added[n]))) return;
  if (!canApply(spansOf(index), edit)) throw new Refusal(CHANGED_ELSEWHERE);
  const stretch = added.length ? { ...extentOf(added), moment: state.selection?.moment } : null;
  commit(index, edit);
  remember({ title, undo: () => repeat(index, inverse(edit), stretch), redo: () => repeat(index, edit, null) });
  if (index === state.recording.index) selectSpan(added[0]);
  announce(`${title}.`);
}

export const nameOf = (span) => `“${span.values.label || span.values.text || "no class"}”`;

// A stretch that the user drew may overlap other spans. One that the model proposed is labelled only where it is free.
export function label(name) {
  const selection = requireSelection();
  if (selection.span) {
    if (!overlap(selection, state.view)) reveal(selection);
    return makeEdit(
      `Relabelled ${nameOf(selection.span)} as “${name}”`,
      replacing(selection.span, withValue(selection.span, "label", name)),
    );
  }
  const parts = selection.moment || selection.suggestion ? unlabelledParts(state.spans, selection) : [selection];
  if (!parts.length) throw new Refusal("This is labelled already. Select the span to change its class.");
  const added = parts.map(({ start, end }) => ({ start, end, values: { label: name } }));
  makeEdit(`Labelled ${rangeText(selection)} as “${name}”`, { removed: [], added });
  say(`Labelled ${rangeText(selection)} as “${name}”.`);
}

// What the model suggests within the selected stretch, or else at the playhead.
export function accept() {
  const stretch = state.selection?.span ? null : state.selection;
  const range = stretch ?? state.suggestions.find((row) => holds(row, state.time));
  if (!range) throw new Refusal("The model suggests nothing here.");
  const edit = accepted(state.spans, state.suggestions, intersection(range, state.recording));
  const title = `Accepted ${edit.added.length > 1 ? `${edit.added.length} suggestions` : nameOf(edit.added[0])}`;
  makeEdit(title, edit);
  say(`${title}.`);
}

export function remove() {
  const span = requireSpan();
  makeEdit(`Deleted ${nameOf(span)}`, replacing(span));
  say(`Deleted ${nameOf(span)}. Undo brings it back.`);
}

export function splitAtPlayhead() {
  const underPlayhead = (span) => span && holds(span, state.time);
  const span = [state.selection?.span, ...state.spans].find(underPlayhead) ?? requireSpan();
  const edit = split(span, playhead());
  makeEdit(`Split ${nameOf(span)}`, edit);
  selectSpan(edit.added[1]);
}

export function joinWithNext() {
  const span = requireSpan();
  makeEdit(
    `Joined two spans of ${nameOf(span)}`,
    joined(
      state.spans,
      state.spans.find((other) => sameSpan(other, span)),
    ),
  );
}

export function moveEdgeToPlayhead(edge) {
  const [span, time] = [requireSpan(), playhead()];
  if (edge === "start" ? time >= span.end : time <= span.start) throw new Refusal("A span must start before it ends.");
  makeEdit(`Moved the ${edge} of ${nameOf(span)}`, resized(span, edge, time, state.spans));
}

// By a hundredth of the view, so that zooming in makes it finer.
export function nudge(direction) {
  const selection = requireSelection();
  const step = Math.max(0.001, toMilliseconds(lengthOf(state.view) / 100));
  const range = keptWithin(shifted(selection, direction * step), extentOf([state.recording, selection]));
  if (selection.span)
    makeEdit(`Moved ${nameOf(selection.span)}`, replacing(selection.span, { ...selection.span, ...range }));
  else select({ ...range, moment: selection.moment });
}

export async function caption() {
  const [span, { index }] = [currentSpan(), state.recording];
  const { start, end } = span ?? requireSelection();
  const answer = await ask({
    title: "Caption",
    hint: "What happens here, in your own words.",
    text: span?.values.text ?? "",
    choices: ["Save"],
  });
  if (!answer || (!span && !answer.text)) return;
  const captioned = withValue(span ?? { start, end, values: {} }, "text", answer.text);
  const added = Object.keys(captioned.values).length ? [captioned] : [];
  makeEdit(answer.text ? "Captioned a span" : "Removed a caption", { removed: span ? [span] : [], added }, index);
}
