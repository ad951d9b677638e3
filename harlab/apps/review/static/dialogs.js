// Two dialogs: a question, and a long list to pick from by typing.
import { byId, element, swatch } from "./dom.js";
import { labelKey, tidied } from "./spans.js";
import { clamp } from "./time.js";

// Resolves to {choice, text}, or null if it is cancelled. Enter is the first choice. Without `text` there is no field.
export function ask({ title, hint, text, choices }) {
  const [dialog, field] = [byId("question"), byId("question-text")];
  byId("question-title").textContent = title;
  byId("question-hint").textContent = hint;
  Object.assign(field, { hidden: text === undefined, value: text ?? "" });
  const buttons = choices.map((choice, n) =>
    element("button", { value: choice, className: n ? "" : "primary" }, choice),
  );
  byId("question-buttons").replaceChildren(...buttons, element("button", { value: "" }, "Cancel"));
  dialog.showModal();
  field.select();
  return new Promise((resolve) => {
    dialog.oncancel = () => resolve(null);
    dialog.onsubmit = (event) => {
      event.preventDefault();
      dialog.close();
      resolve(event.submitter.value ? { choice: event.submitter.value, text: tidied(field.value) } : null);
    };
  });
}

// Those of `options` whose name has every typed word: an exact match first, then names that begin so.
export function matching(options, typed) {
  const key = labelKey(typed);
  const rank = ({ name }) => (labelKey(name) === key ? 0 : labelKey(name).startsWith(key) ? 1 : 2);
  return options
    .filter(({ name }) => key.split(" ").every((word) => labelKey(name).includes(word)))
    .sort((a, b) => rank(a) - rank(b));
}

// `optionsFor(typed)` gives [{name, detail, colour?}], and `first` is the index to start at.
// Resolves to the chosen option, or null.
export function pick({ title, placeholder, optionsFor, first = 0, className = "" }) {
  const [dialog, filter, list] = ["picker", "picker-filter", "picker-options"].map(byId);
  return new Promise((resolve) => {
    let options, active;
    const finish = (option) => {
      dialog.close();
      resolve(option);
    };
    const row = (option, index) =>
      element(
        "li",
        { id: `option-${index}`, role: "option", onclick: () => finish(option) },
        option.colour ? swatch(option.colour) : "",
        element("span", { className: "text" }, option.name),
        element("span", { className: "quiet" }, option.detail),
      );
    const activate = (index) => {
      list.children[active]?.removeAttribute("aria-selected");
      active = clamp(index, 0, options.length - 1);
      list.children[active]?.setAttribute("aria-selected", "true");
      list.children[active]?.scrollIntoView({ block: "nearest" });
      filter.setAttribute("aria-activedescendant", `option-${active}`);
    };
    const narrow = (index) => {
      options = optionsFor(tidied(filter.value));
      list.replaceChildren(...options.map(row));
      byId("picker-empty").textContent = !options.length && filter.value ? "Nothing matches." : "";
      activate(index);
    };
    filter.oninput = () => narrow(0);
    filter.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 }[event.key];
      if (event.isComposing || (!step && event.key !== "Enter")) return;
      event.preventDefault();
      if (step) activate(active + step);
      else if (options.length) finish(options[active]);
    };
    dialog.oncancel = dialog.onsubmit = () => resolve(null);
    dialog.className = className;
    byId("picker-title").textContent = title;
    Object.assign(filter, { value: "", placeholder });
    dialog.showModal();
    narrow(first);
  });
}
