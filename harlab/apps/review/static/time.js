// Seconds as text, the ticks of the time axis, and the arithmetic of zooming. A range is {start, end}.

const NARROWEST_VIEW = 0.002;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const TICK_STEPS = [...[1e-4, 1e-3, 0.01, 0.1].flatMap((step) => [step, 2 * step, 5 * step]), ...CLOCK_STEPS];

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const lengthOf = ({ start, end }) => end - start;
export const toMilliseconds = (seconds) => Math.round(seconds * 1000) / 1000;

// As in 1:02.5 and 7:59:03.
export function clockText(seconds, decimals = 1) {
  const [whole, fraction] = Math.abs(seconds).toFixed(decimals).split(".");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (number) => String(number).padStart(2, "0");
  const sign = Number(seconds.toFixed(decimals)) < 0 ? "−" : "";
  return `${sign}${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}${fraction ? `.${fraction}` : ""}`;
}

export function durationText(seconds) {
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 1 ? 3 : seconds < 20 ? 1 : 0))} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const rangeText = ({ start, end }) => `${clockText(start)} to ${clockText(end)}`;

// [{time, text}] at round times, at most `count` steps to the view.
export function ticks(view, count) {
  const least = lengthOf(view) / Math.max(1, count);
  const step = TICK_STEPS.find((candidate) => candidate >= least) ?? Math.ceil(least / 86400) * 86400;
  const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  const first = Math.ceil(view.start / step);
  return Array.from({ length: Math.floor(view.end / step) - first + 1 }, (_, n) => {
    const time = (first + n) * step;
    return { time, text: clockText(time, decimals) };
  });
}

// Moved, and if need be shortened, to lie within `bounds`.
export function keptWithin(range, bounds) {
  const length = Math.min(Math.max(lengthOf(range), NARROWEST_VIEW), lengthOf(bounds));
  const start = clamp(range.start, bounds.start, bounds.end - length);
  return { start, end: start + length };
}

// `factor` times as long, with the time `pivot` staying where it is on the screen.
export function zoomed(view, factor, pivot) {
  const scale = Math.max(factor, NARROWEST_VIEW / lengthOf(view));
  return { start: pivot - (pivot - view.start) * scale, end: pivot + (view.end - pivot) * scale };
}

export const shifted = ({ start, end }, seconds) => ({ start: start + seconds, end: end + seconds });
export const widened = ({ start, end }, seconds) => ({ start: start - seconds, end: end + seconds });
export const between = (a, b) => ({ start: Math.min(a, b), end: Math.max(a, b) });

// The function from seconds to pixels, where `range` fills `width`.
export const scaleOf = (range, width) => (time) => ((time - range.start) / lengthOf(range)) * width;

// The index of the last of the ascending `times` that is at or before `time`, or -1.
export function indexAt(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
