// Edits that could not be saved wait in the browser's storage. A restarted server has a new address, which this tab
// cannot reach; the next tab that opens the same label folder on the same port takes the edits over.
import { say } from "./dom.js";
import { carryOver, commit, dropUnsaved, load, spansOf, unsavedTables } from "./labels.js";
import { state, watch } from "./state.js";

export async function startRescue() {
  const prefix = `unsaved edits\n${state.project.out}\n`;
  const tabKey = prefix + Math.random();
  const store = () => {
    const tables = unsavedTables().map(({ index, saved, edits }) => ({
      id: state.project.recordings[index].id,
      saved,
      edits,
    }));
    if (tables.length) localStorage.setItem(tabKey, JSON.stringify(tables));
    else localStorage.removeItem(tabKey);
  };
  watch(["unsaved", "saveError"], () => (state.saveError || !state.unsaved) && store());
  addEventListener("pagehide", store);
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== tabKey || newValue) return;
    dropUnsaved();
    say("A newer tab has taken over the edits that were not saved here.");
  });
  for (const key of Object.keys(localStorage).filter((name) => name.startsWith(prefix))) await takeOver(key);
}

async function takeOver(key) {
  for (const { id, saved, edits } of JSON.parse(localStorage.getItem(key)) ?? []) {
    const index = state.project.recordings.findIndex((recording) => recording.id === id);
    if (index < 0) continue;
    await load(index);
    for (const edit of carryOver(index, saved, edits, spansOf(index))) commit(index, edit);
    say("The edits that an earlier tab could not save have been recovered.");
  }
  localStorage.removeItem(key);
}
