// Making elements, and telling the user things. Data only ever becomes text nodes, never markup.
import { Refusal } from "./api.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function swatch(colour) {
  const node = element("span", { className: "swatch" });
  node.style.background = colour;
  return node;
}

// Leaves unchanged text alone, since a screen reader would read it out again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function showText(node, text) {
  setText(node, text);
  node.hidden = !text;
}

let fading;

// For screen readers only: what others see on the timeline.
export function announce(text) {
  byId("message").textContent = text;
  byId("message").classList.remove("shown");
}

export function say(text) {
  announce(text);
  byId("message").classList.add("shown");
  clearTimeout(fading);
  fading = setTimeout(() => byId("message").classList.remove("shown"), 2000 + 50 * text.length);
}

// Runs something that the user asked for, and says why if it is refused.
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(error.message);
  }
}
