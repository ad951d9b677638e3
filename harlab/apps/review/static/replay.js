// Carries unsaved edits over to spans that someone else has saved meanwhile. Pure functions.
import { applied, canApply, overlap, without } from "./spans.js";

const sameSpans = (a, b) => a.length === b.length && !without(a, b).length;

// One edit that does what `first` and then `second` do.
function combined(first, second) {
  return {
    removed: [...first.removed, ...without(second.removed, first.added)],
    added: [...without(first.added, second.removed), ...second.added],
  };
}

// How many of `edits` are in `newer` already: a save may have arrived although its answer was lost.
function countSaved(older, edits, newer) {
  let [spans, count] = [older, 0];
  edits.forEach((edit, index) => {
    spans = applied(spans, edit);
    if (sameSpans(spans, newer)) count = index + 1;
  });
  return count;
}

// `edits` were made on `older`. Returns {edits, conflict}: those that can be made on `newer`, and the rest as one
// edit that would overrule the other side, or null. An edit collides if it changes a span that the other side has
// changed, or labels time that the other side has labelled.
export function replay(older, edits, newer) {
  const saved = countSaved(older, edits, newer);
  if (saved) return { edits: edits.slice(saved), conflict: null };
  const theirs = without(newer, older);
  const overlapped = (ranges) => theirs.filter((span) => ranges.some((range) => overlap(span, range)));
  const kept = [];
  let [spans, collided] = [newer, { removed: [], added: [] }];
  for (const edit of edits) {
    const madeByBoth = !without(edit.added, theirs).length && without(spans, edit.removed).length === spans.length;
    const followsCollision = without(collided.added, edit.removed).length < collided.added.length;
    if (madeByBoth && !followsCollision && (edit.added.length || !overlapped(edit.removed).length)) continue;
    if (canApply(spans, edit) && !overlapped(edit.added).length) {
      kept.push(edit);
      spans = applied(spans, edit);
    } else {
      collided = combined(collided, edit);
    }
  }
  const touched = [...collided.removed, ...collided.added];
  const stillThere = without(collided.removed, without(collided.removed, spans));
  const conflict = { removed: [...stillThere, ...overlapped(touched)], added: collided.added };
  return { edits: kept, conflict: sameSpans(conflict.removed, conflict.added) ? null : conflict };
}
