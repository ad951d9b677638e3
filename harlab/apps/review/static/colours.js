// The colours of classes and channels. A class keeps its colour as others are added.
import { labelKey } from "./spans.js";
import { state } from "./state.js";

export const [INK, QUIET, BLUE, RULE, GREY] = ["#1f2933", "#52606d", "#1d4f91", "#edf0f4", "#c9ced6"];
const PALETTE = [
  "#4477aa",
  "#ee6677",
  "#228833",
  "#ccbb44",
  "#66ccee",
  "#aa3377",
  "#ee7733",
  "#332288",
  "#44aa99",
  "#882255",
  "#997700",
  "#eeaacc",
];
const LIGHT = new Set([GREY, "#ee6677", "#ccbb44", "#66ccee", "#ee7733", "#44aa99", "#eeaacc"]);
const SHADES = ["#33475b", "#7d93ab", "#c08a55", "#44aa99", "#aa3377", "#997700"];

const nthColour = (n) => PALETTE[n] ?? `hsl(${(n * 137.5) % 360} 50% ${28 + (n % 3) * 5}%)`;
let [known, byKey] = [null, null];

// Grey for `null`, and for what is not a class.
export function classColour(name) {
  if (known !== state.classes) {
    known = state.classes;
    const keys = known.map((entry) => labelKey(entry.name)).filter((key) => key !== "null");
    byKey = new Map(keys.map((key, n) => [key, nthColour(n)]));
  }
  return byKey.get(labelKey(name)) ?? GREY;
}

export const textColourOn = (colour) => (LIGHT.has(colour) ? INK : "#fff");
export const channelColour = (n) => SHADES[n % SHADES.length];
