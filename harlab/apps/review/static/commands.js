// Everything that a key or a button does. The help panel and the tooltips are made from this table.
import { chooseClass, CLASS_KEYS, labelByKey } from "./classes.js";
import { matching, pick } from "./dialogs.js";
import { byId } from "./dom.js";
import { accept, caption, joinWithNext, moveEdgeToPlayhead, nudge, remove, splitAtPlayhead } from "./editing.js";
import { cancelGesture } from "./gestures.js";
import { redo, undo } from "./history.js";
import { copyFitCommand, retrain, stopRetraining } from "./model.js";
import { findSimilar, nextDisagreement, nextMoment, previousMoment, stopSimilar, thenAdvance } from "./moments.js";
import { currentIndex, goTo, pan, setView, zoom, zoomTo } from "./navigation.js";
import { changeSpeed, jump, playSelection, stepFrame, stepPlayhead, toggleLoop, togglePlay } from "./player.js";
import {
  announcing,
  currentSpan,
  markEnd,
  markStart,
  requireSelection,
  select,
  selectGap,
  stepSpan,
  stepSuggestion,
} from "./selection.js";
import { state } from "./state.js";
import { chooseStreams } from "./streams.js";
import { durationText } from "./time.js";

async function chooseRecording() {
  const options = state.project.recordings.map(({ id, labelled_seconds: seconds }, index) => ({
    name: id,
    index,
    detail: seconds ? `${durationText(seconds)} labelled` : "",
  }));
  const optionsFor = (typed) => matching(options, typed);
  const option = await pick({
    title: "Open a recording",
    placeholder: "Type part of its name",
    optionsFor,
    first: currentIndex(),
  });
  if (option) await goTo(option.index);
}

const hasRecording = (step) => Boolean(state.project.recordings[currentIndex() + step]);
const stepRecording = (step) => hasRecording(step) && goTo(currentIndex() + step);
const hasSelection = () => Boolean(state.selection);
const hasTarget = () => Boolean(state.selection ?? currentSpan());

// By section of the help: name -> {keys, text, run}, and optionally
//   ready: whether its button looks usable. Otherwise `run` says what is missing.
//   repeats: a held key runs it again.   always: it runs while no recording is open.
export const SECTIONS = {
  "With the model": {
    nextMoment: { keys: ["N"], text: "Next moment worth labelling", run: nextMoment, always: true },
    previousMoment: { keys: ["Shift+N"], text: "Previous moment", run: previousMoment },
    accept: {
      keys: ["A"],
      text: "Accept the suggestion in the selection, or at the playhead",
      run: () => thenAdvance(accept),
      ready: () => state.suggestions.length,
    },
    findSimilar: { keys: ["M"], text: "Find more like the selection", run: findSimilar, ready: hasTarget },
    stopSimilar: { text: "Stop going through similar moments", run: stopSimilar },
    nextDisagreement: { keys: ["D"], text: "Next label that the model disagrees with", run: nextDisagreement },
    retrain: { keys: ["Shift+R"], text: "Retrain on your labels, in the background", run: retrain, always: true },
    stopRetraining: { text: "Stop, and keep the present suggestions", run: stopRetraining, always: true },
    copyFitCommand: { text: "Copy the command", run: copyFitCommand, always: true },
  },
  Select: {
    markStart: { keys: ["I"], text: "Start a stretch at the playhead", run: announcing(markStart) },
    markEnd: { keys: ["O"], text: "End it at the playhead", run: announcing(markEnd) },
    selectGap: { keys: ["G"], text: "The unlabelled gap around the playhead", run: announcing(selectGap) },
    previousSpan: { keys: ["↑"], text: "Previous span", run: announcing(() => stepSpan(-1)), repeats: true },
    nextSpan: { keys: ["↓"], text: "Next span", run: announcing(() => stepSpan(1)), repeats: true },
    previousSuggestion: {
      keys: ["Shift+↑"],
      text: "Previous suggestion",
      run: announcing(() => stepSuggestion(-1)),
      repeats: true,
    },
    nextSuggestion: {
      keys: ["Shift+↓"],
      text: "Next suggestion",
      run: announcing(() => stepSuggestion(1)),
      repeats: true,
    },
    deselect: { keys: ["Escape"], text: "Clear the selection", run: () => cancelGesture() || select(null) },
  },
  Edit: {
    labelByKey: {
      keys: CLASS_KEYS,
      keysText: "1 … 9, 0",
      text: "Label the selection with that class",
      run: labelByKey,
    },
    chooseClass: { keys: ["C"], text: "Find or add a class by its name", run: chooseClass, always: true },
    caption: { keys: ["T"], text: "Write a caption", run: caption, ready: hasTarget },
    split: { keys: ["S"], text: "Split the span at the playhead", run: splitAtPlayhead, ready: currentSpan },
    join: { keys: ["J"], text: "Join the span with the next of its class", run: joinWithNext, ready: currentSpan },
    moveStart: {
      keys: ["Shift+I"],
      text: "Move the span's start to the playhead",
      run: () => moveEdgeToPlayhead("start"),
    },
    moveEnd: { keys: ["Shift+O"], text: "Move the span's end to the playhead", run: () => moveEdgeToPlayhead("end") },
    moveEarlier: { keys: ["Alt+←"], text: "Move the span earlier", run: () => nudge(-1), repeats: true },
    moveLater: { keys: ["Alt+→"], text: "Move the span later", run: () => nudge(1), repeats: true },
    remove: {
      keys: ["Delete", "Backspace"],
      keysText: "Delete",
      text: "Delete the span",
      run: remove,
      ready: currentSpan,
    },
    undo: { keys: ["Ctrl+Z"], text: "Undo", run: undo, ready: () => state.history.undo.length, always: true },
    redo: {
      keys: ["Ctrl+Y", "Ctrl+Shift+Z"],
      keysText: "Ctrl+Y",
      text: "Redo",
      run: redo,
      ready: () => state.history.redo.length,
      always: true,
    },
  },
  Play: {
    play: { keys: ["Space"], text: "Play or pause", run: togglePlay },
    playSelection: { keys: ["P"], text: "Play the selection", run: playSelection, ready: hasSelection },
    loop: { keys: ["L"], text: "Loop the selection, or play it once", run: toggleLoop },
    back: { keys: ["←"], text: "A little back", run: () => stepPlayhead(-1), repeats: true },
    forward: { keys: ["→"], text: "A little on", run: () => stepPlayhead(1), repeats: true },
    previousFrame: { keys: [","], text: "One frame back", run: () => stepFrame(-1), repeats: true },
    nextFrame: { keys: ["."], text: "One frame on", run: () => stepFrame(1), repeats: true },
    slower: { keys: ["<"], text: "Slower", run: () => changeSpeed(-1) },
    faster: { keys: [">"], text: "Faster", run: () => changeSpeed(1) },
    toStart: { keys: ["Home"], text: "To the start", run: () => jump(state.recording.start) },
    toEnd: { keys: ["End"], text: "To the end", run: () => jump(state.recording.end) },
  },
  View: {
    zoomIn: { keys: ["+", "="], keysText: "+", text: "Zoom in", run: () => zoom(0.5), repeats: true },
    zoomOut: { keys: ["-"], text: "Zoom out", run: () => zoom(2), repeats: true },
    zoomToSelection: { keys: ["Z"], text: "Zoom to the selection", run: () => zoomTo(requireSelection(), 0) },
    zoomToAll: { keys: ["Shift+Z"], text: "Show the whole recording", run: () => setView(state.recording) },
    panLeft: { keys: ["Shift+←"], text: "Pan left", run: () => pan(-0.25), repeats: true },
    panRight: { keys: ["Shift+→"], text: "Pan right", run: () => pan(0.25), repeats: true },
    chooseRecording: { keys: ["R"], text: "Choose a recording", run: chooseRecording, always: true },
    previousRecording: {
      keys: ["PageUp"],
      text: "Previous recording",
      run: () => stepRecording(-1),
      ready: () => hasRecording(-1),
      always: true,
    },
    nextRecording: {
      keys: ["PageDown"],
      text: "Next recording",
      run: () => stepRecording(1),
      ready: () => hasRecording(1),
      always: true,
    },
    chooseStreams: { keys: ["V"], text: "Choose the streams to show", run: chooseStreams },
    help: { keys: ["?"], text: "All keys", run: () => byId("help").showModal(), always: true },
  },
};
