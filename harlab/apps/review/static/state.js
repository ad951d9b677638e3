// What the page knows. Modules change it with `update`, and draw it in functions given to `watch`.

export const state = {
  project: null,
  recording: null, // the open one: the server's description, and its `index`
  opening: null, // {index, request or error} while another one is being opened
  view: { start: 0, end: 1 }, // the seconds that the timeline shows
  size: 0, // rises when the timeline's width changes
  shown: new Map(), // the user's choice of streams, and of single plots: name -> whether it is shown
  fitPlots: false,

  time: 0, // the playhead
  jumps: 0, // rises when the playhead is put somewhere, as opposed to playing on
  playing: null, // "recording" or "selection"
  speed: 1,
  loop: true,
  sound: null, // the name of the stream that is heard

  classes: [],
  spans: [], // of the open recording, with its unsaved edits
  preview: null, // the edit that a drag would make
  // {start, end}, with one of: `span`; `moment`; `suggestion`; `anchor`, while the other end follows the playhead
  selection: null,
  history: { undo: [], redo: [] },
  unsaved: 0, // edits that the server has not confirmed
  saveError: null,
  conflicts: [], // edits that collided with another tab's, until the user decides
  connected: true,

  status: null,
  suggestions: [],
  disagreements: [],
  similar: null, // {moments, total} while going through "more like this"
};

const watchers = [];
const changed = new Set();

// Calls `draw` once after any of the keys have changed.
export function watch(keys, draw) {
  watchers.push({ keys, draw });
}

export function update(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (state[key] === value) continue;
    if (!changed.size) queueMicrotask(notify);
    state[key] = value;
    changed.add(key);
  }
}

function notify() {
  const due = watchers.filter(({ keys }) => keys.some((key) => changed.has(key)));
  changed.clear();
  for (const { draw } of due) draw();
}
