// The list of classes: choosing one for the selection, and adding, renaming, merging and removing them.
import { get, Refusal, send, taskQueue } from "./api.js";
import { classColour } from "./colours.js";
import { ask, matching, pick } from "./dialogs.js";
import { attempt, byId, element, say, setText, swatch } from "./dom.js";
import { label } from "./editing.js";
import { remember } from "./history.js";
import { commit, load, requireSaved, spansOf } from "./labels.js";
import { thenAdvance } from "./moments.js";
import { canApply, hasClass, labelKey } from "./spans.js";
import { state, update, watch } from "./state.js";
import { durationText } from "./time.js";

export const CLASS_KEYS = [..."1234567890"];
const inTurn = taskQueue(); // so that an old list never replaces a newer one

export const loadClasses = () => inTurn(async () => update({ classes: (await get("classes")).classes }));
const change = (path, body) => inTurn(async () => update({ classes: (await send("POST", path, body)).classes }));
const classNamed = (name) => state.classes.find((entry) => labelKey(entry.name) === labelKey(name));
const labelAs = (name) => thenAdvance(() => label(name));

export function labelByKey(key) {
  const entry = state.classes[CLASS_KEYS.indexOf(key)];
  if (!entry) throw new Refusal(`No class has the key ${key} yet. Press C to add one.`);
  return labelAs(entry.name);
}

// "squ" is short for "back squat", but "squat" may well be another class, and "run" is not short for "crunch".
function abbreviates(typed, name) {
  const [key, whole] = [labelKey(typed), ` ${labelKey(name)} `];
  if (!key || key === labelKey(name)) return true;
  return !whole.includes(` ${key} `) && key.split(" ").every((word) => whole.includes(` ${word}`));
}

// Labels the selection with a class that is found, or made, by typing its name.
export async function chooseClass() {
  const optionsFor = (typed) => {
    const options = state.classes.map(({ name }, n) => ({
      name,
      colour: classColour(name),
      detail: CLASS_KEYS[n] ?? "",
    }));
    const addition = typed && !classNamed(typed) ? [{ name: typed, detail: "add as a new class", isNew: true }] : [];
    const found = matching(options, typed);
    const likely = found.filter(({ name }) => abbreviates(typed, name));
    return [...likely, ...addition, ...found.filter((option) => !likely.includes(option))];
  };
  const title = state.selection ? "Label the selection as" : "Add a class";
  const option = await pick({ title, placeholder: "Type a name, then Enter", optionsFor, className: "classes" });
  if (!option) return;
  const { selection } = state;
  if (option.isNew) await change("classes", { name: option.name });
  if (option.isNew && (!selection || state.selection?.start !== selection.start))
    say(`Added the class “${option.name}”.`);
  else await labelAs(classNamed(option.name)?.name ?? option.name);
}

async function rename(old, name, merge = false) {
  await requireSaved();
  await change("classes/rename", { old, new: name, merge });
  await load(state.recording.index);
}

// Undoing a merge takes more than renaming back: these edits give the old class to the spans that had it.
async function editsThatUnmerge(old, name) {
  const { recordings } = await get("project");
  const labelled = recordings.flatMap((recording, index) => (recording.labelled_seconds ? [index] : []));
  await Promise.all(labelled.map(load));
  const edits = labelled.map((index) => {
    const added = spansOf(index).filter((span) => hasClass(span, old));
    return { index, added, removed: added.map((span) => ({ ...span, values: { ...span.values, label: name } })) };
  });
  return edits.filter(({ added }) => added.length);
}

async function merge(old, name) {
  const hint = `Every span of “${old}”, in all recordings, becomes “${name}”.`;
  if (!(await ask({ title: `Merge “${old}” into “${name}”?`, hint, choices: ["Merge"] }))) return;
  say("Merging…");
  await requireSaved();
  const edits = await editsThatUnmerge(old, name);
  const unmerge = async () => {
    await Promise.all(edits.map(({ index }) => load(index)));
    if (!edits.every((edit) => canApply(spansOf(edit.index), edit))) {
      throw new Refusal(
        "The merged spans have been changed in another tab or program since, so they stay as they are.",
      );
    }
    await loadClasses();
    if (!classNamed(old)) await change("classes", { name: old });
    for (const { index, removed, added } of edits) commit(index, { removed, added });
  };
  await doUndoably(`Merged “${old}” into “${name}”`, () => rename(old, name, true), unmerge);
}

async function doUndoably(title, redo, undo) {
  await redo();
  remember({ title, undo, redo });
  say(`${title}.`);
}

async function editClass(old) {
  const unused = !classNamed(old).seconds;
  const answer = await ask({
    title: `Rename “${old}”`,
    hint: "It is renamed in all recordings. The name of another class merges the two.",
    text: old,
    choices: unused ? ["Rename", "Remove"] : ["Rename"],
  });
  if (answer?.choice === "Remove") {
    await requireSaved();
    return doUndoably(
      `Removed the class “${old}”`,
      () => change("classes/remove", { name: old }),
      () => change("classes", { name: old }),
    );
  }
  const name = answer?.text;
  if (!name || name === old) return;
  if (classNamed(name) && labelKey(name) !== labelKey(old)) return merge(old, classNamed(name).name);
  await doUndoably(
    `Renamed “${old}” to “${name}”`,
    () => rename(old, name),
    () => rename(name, old),
  );
}

function classRow({ name }, n) {
  const choose = element(
    "button",
    { className: "choose", title: `Label the selection as “${name}”`, onclick: () => attempt(() => labelAs(name)) },
    element("kbd", {}, CLASS_KEYS[n] ?? ""),
    swatch(classColour(name)),
    element("span", { className: "text" }, name),
    element("span", { className: "quiet" }),
  );
  const edit = {
    ariaLabel: `Rename ${name}`,
    title: "Rename, merge or remove",
    onclick: () => attempt(() => editClass(name)),
  };
  return element("li", {}, choose, element("button", edit, "✎"));
}

let listedNames;

// The rows are only made anew when the names change, since that takes the focus away from them.
function showClasses() {
  const names = JSON.stringify(state.classes.map(({ name }) => name));
  if (names !== listedNames) byId("classes").replaceChildren(...state.classes.map(classRow));
  listedNames = names;
  byId("classes")
    .querySelectorAll(".quiet")
    .forEach((node, n) => {
      const { seconds, trained } = state.classes[n];
      setText(node, !trained ? "needs a name" : seconds ? durationText(seconds) : "");
    });
  const total = state.classes.reduce((sum, { seconds }) => sum + seconds, 0);
  byId("labelled").textContent = state.classes.length
    ? `${durationText(total)} labelled in all`
    : "No classes yet. Add one for each activity.";
}

export function startClasses() {
  watch(["classes"], showClasses);
  return loadClasses();
}
