// The top of the page: whether the labels are saved, edits that collided with another tab's, and the server's notes.
import { attempt, byId, element, setText, showText } from "./dom.js";
import { makeEdit } from "./editing.js";
import { load, spansOf } from "./labels.js";
import { goTo } from "./navigation.js";
import { extentOf, without } from "./spans.js";
import { state, update, watch } from "./state.js";
import { rangeText } from "./time.js";

function troubleText() {
  const { connected, saveError, unsaved } = state;
  const edits = unsaved === 1 ? "1 edit is not saved" : `${unsaved} edits are not saved`;
  if (!connected) {
    const restart = `If harlab review has stopped, start it again with --port ${location.port} and open its new address in this browser`;
    return unsaved
      ? `The server does not answer, and ${edits}. This page keeps trying. ${restart}: the edits will be saved there.`
      : `The server does not answer. ${restart}.`;
  }
  return saveError ? `${edits}: ${saveError.message} This page keeps the edits, and keeps trying.` : "";
}

function showSaving() {
  const failed = state.saveError || state.conflicts.length;
  const [name, text] = failed ? ["unsaved", "Not saved"] : state.unsaved ? ["saving", "Saving…"] : ["saved", "Saved"];
  byId("saving").dataset.state = name;
  setText(byId("saving"), text);
  showText(byId("trouble"), troubleText());
}

function conflictNote(conflict) {
  const { index, edit } = conflict;
  const range = extentOf([...edit.removed, ...edit.added]);
  const names = (spans) =>
    [...new Set(spans.map(({ values }) => `“${values.label ?? values.text}”`))].join(", ") || "no span";
  const dismiss = () => update({ conflicts: state.conflicts.filter((other) => other !== conflict) });
  const useMine = async () => {
    await load(index);
    const removed = without(edit.removed, without(edit.removed, spansOf(index)));
    makeEdit("Overruled the other tab", { removed, added: edit.added }, index);
    dismiss();
  };
  const button = (text, action) => element("button", { onclick: () => attempt(action) }, text);
  return element(
    "p",
    { className: "note bad" },
    `Another tab or program changed ${state.project.recordings[index].id}, ${rangeText(range)}, before your edit was saved. `,
    `It has ${names(edit.removed)} there, and you have ${names(edit.added)}.`,
    button("Show", () => goTo(index, range)),
    button("Keep theirs", dismiss),
    button("Use mine", useMine),
  );
}

// A note that the user has hidden stays so in this tab.
function showNotes() {
  const noteRow = (note) => {
    const onclick = () => {
      sessionStorage.setItem(note, "hidden");
      showNotes();
    };
    return element("p", { className: "note" }, note, element("button", { onclick }, "Hide"));
  };
  byId("notes").replaceChildren(...state.project.notes.filter((note) => !sessionStorage.getItem(note)).map(noteRow));
}

export function startAlerts() {
  watch(["project"], showNotes);
  watch(["project", "unsaved", "saveError", "conflicts", "connected"], showSaving);
  watch(["conflicts"], () => byId("conflicts").replaceChildren(...state.conflicts.map(conflictNote)));
  addEventListener("beforeunload", (event) => {
    if (state.unsaved || state.conflicts.length) event.preventDefault();
  });
}
