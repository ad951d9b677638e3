// Each recording's spans, and getting the edits onto the disk: at once, in order, and again after a failure.
import { get, Refusal, RequestFailed, send, taskQueue } from "./api.js";
import { replay } from "./replay.js";
import { applied, ordered, sameSpan } from "./spans.js";
import { state, update } from "./state.js";

const RETRY_SECONDS = 2;
const ANSWER_SECONDS = 20;

// By the recording's index: `saved` is on disk under `revision`, and `edits` are still to be saved.
const tables = new Map();
let retry;

function tableOf(index) {
  if (!tables.has(index))
    tables.set(index, { index, revision: null, saved: [], edits: [], error: null, inTurn: taskQueue() });
  return tables.get(index);
}

export function spansOf(index) {
  const { saved, edits } = tableOf(index);
  return edits.reduce(applied, saved);
}

export const unsavedTables = () => [...tables.values()].filter((table) => table.edits.length);

// Puts the open recording's spans, and how saving stands, into the state.
export function publish() {
  const unsaved = unsavedTables();
  const spans = state.recording ? spansOf(state.recording.index) : [];
  update({
    spans,
    unsaved: unsaved.reduce((count, table) => count + table.edits.length, 0),
    saveError: unsaved.find((table) => table.error)?.error ?? null,
  });
  if (state.selection?.span) {
    const span = spans.find((other) => sameSpan(other, state.selection.span));
    update({ selection: span ? { ...state.selection, span } : null });
  }
}

// Reads what is on disk. With edits waiting, their save will meet any newer spans instead.
export function load(index) {
  const table = tableOf(index);
  return table.inTurn(async () => {
    const { revision, spans } = await get(`recordings/${index}/labels`);
    if (table.edits.length || revision === table.revision) return;
    Object.assign(table, { revision, saved: ordered(spans) });
    publish();
  });
}

export function commit(index, edit) {
  tableOf(index).edits.push(edit);
  publish();
  saveAll();
}

// Of `edits` that were made on `older`, returns those that fit `newer`. The user decides on the others.
export function carryOver(index, older, edits, newer) {
  const replayed = replay(older, edits, newer);
  if (replayed.conflict) update({ conflicts: [...state.conflicts, { index, edit: replayed.conflict }] });
  return replayed.edits;
}

async function save(table) {
  while (table.edits.length) {
    const [count, spans] = [table.edits.length, spansOf(table.index)];
    try {
      const body = { revision: table.revision, spans };
      const stored = await send(
        "PUT",
        `recordings/${table.index}/labels`,
        body,
        AbortSignal.timeout(ANSWER_SECONDS * 1000),
      );
      Object.assign(table, {
        revision: stored.revision,
        saved: ordered(stored.spans),
        edits: table.edits.slice(count),
        error: null,
      });
    } catch (error) {
      if (!(error instanceof RequestFailed)) throw error;
      if (error.status === 409 && error.answer.spans) {
        const saved = ordered(error.answer.spans);
        const edits = carryOver(table.index, table.saved, table.edits, saved);
        Object.assign(table, { revision: error.answer.revision, saved, edits, error: null });
      } else {
        table.error = error;
        clearTimeout(retry);
        retry = setTimeout(saveAll, RETRY_SECONDS * 1000);
        return;
      }
    } finally {
      publish();
    }
  }
}

const saveAll = () => Promise.all(unsavedTables().map((table) => table.inTurn(() => save(table))));

// For what the server does with all labels, such as renaming or retraining.
export async function requireSaved() {
  await saveAll();
  if (state.saveError) throw new Refusal("That has to wait until your edits are saved.");
}

export function dropUnsaved() {
  for (const table of unsavedTables()) Object.assign(table, { edits: [], error: null });
  publish();
}
