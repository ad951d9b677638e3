// Undo and redo, across recordings. A step is {title, undo, redo}; its two functions may be asynchronous.
import { taskQueue } from "./api.js";
import { say } from "./dom.js";
import { state, update } from "./state.js";

const inTurn = taskQueue();

export function remember(step) {
  update({ history: { undo: [...state.history.undo, step], redo: [] } });
}

// A step that no longer fits the labels is dropped, so that the earlier ones can still be reached.
async function travel(direction, opposite, verb) {
  const step = state.history[direction].at(-1);
  if (!step) return say(`There is nothing to ${direction}.`);
  const drop = () =>
    update({ history: { ...state.history, [direction]: state.history[direction].filter((other) => other !== step) } });
  try {
    await step[direction]();
  } catch (error) {
    if (!error.serverIsGone && !state.saveError) drop();
    throw error;
  }
  drop();
  update({ history: { ...state.history, [opposite]: [...state.history[opposite], step] } });
  say(`${verb}: ${step.title}.`);
}

export const undo = () => inTurn(() => travel("undo", "redo", "Undone"));
export const redo = () => inTurn(() => travel("redo", "undo", "Redone"));
