// Connects the keyboard and the buttons to the commands, and lists them in the help panel.
import { SECTIONS } from "./commands.js";
import { attempt, byId, element, say } from "./dom.js";
import { state, watch } from "./state.js";

const COMMANDS = Object.assign({}, ...Object.values(SECTIONS));
const BY_KEY = new Map(Object.values(COMMANDS).flatMap((command) => (command.keys ?? []).map((key) => [key, command])));
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

const keysText = (command) => command.keysText ?? command.keys?.[0];

// As in "Ctrl+Shift+Z". Cmd counts as Ctrl. Shift is left out for digits and signs, which need it on some keyboards.
function keyOf(event) {
  const nonLatin = event.key.length === 1 && event.key > "~" && event.code.startsWith("Key");
  const key = nonLatin
    ? event.code.slice(3)
    : (KEY_NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key));
  const shift = event.shiftKey && !/^[!-@[-~]$/.test(key);
  return [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", shift && "Shift", key]
    .filter(Boolean)
    .join("+");
}

function run(command, key) {
  if (command.always || (state.recording && !state.opening)) attempt(() => command.run(key));
  else say("The recording is not open yet.");
}

function onKey(event) {
  if (event.defaultPrevented || document.querySelector("dialog[open]") || event.target.matches("select")) return;
  const key = keyOf(event);
  const command = BY_KEY.get(key);
  if (!command || (key === "Space" && event.target.matches("button, input, summary"))) return;
  event.preventDefault();
  if (command.repeats || !event.repeat) run(command, key);
}

// After a click the keys go back to the timeline. Otherwise Space would press the same button again.
function returnFocusAfterClicks() {
  let byPointer = false;
  addEventListener("pointerdown", () => (byPointer = true), true);
  addEventListener("keydown", () => (byPointer = false), true);
  const giveBack = ({ type, target }) => {
    const isControl = target.closest(type === "click" ? "button, summary, label" : "select");
    if (byPointer && isControl && !target.closest("dialog")) byId("timeline").focus({ preventScroll: true });
  };
  addEventListener("click", giveBack, true);
  addEventListener("change", giveBack);
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.addEventListener("close", () => dialog.contains(document.activeElement) && byId("timeline").focus());
  }
}

function helpSection([title, commands]) {
  const rows = Object.values(commands)
    .filter((command) => command.keys)
    .flatMap((command) => [element("dt", {}, element("kbd", {}, keysText(command))), element("dd", {}, command.text)]);
  return element("section", {}, element("h3", {}, title), element("dl", {}, ...rows));
}

export function startControls() {
  const buttons = [...document.querySelectorAll("[data-command]")].map((button) => [
    button,
    COMMANDS[button.dataset.command],
  ]);
  for (const [button, command] of buttons) {
    button.onclick = () => run(command);
    button.title = command.keys ? `${command.text} (${keysText(command)})` : command.text;
    if (button.classList.contains("keyed")) button.append(element("kbd", { ariaHidden: "true" }, keysText(command)));
  }
  watch(["recording", "opening", "selection", "spans", "suggestions", "history", "jumps", "playing"], () => {
    for (const [button, { ready }] of buttons) if (ready) button.ariaDisabled = String(!ready());
  });
  addEventListener("keydown", onKey);
  returnFocusAfterClicks();
  byId("help-columns").prepend(...Object.entries(SECTIONS).map(helpSection));
}
