// Keys and buttons that move along a plot over time.
const zoomControls = (() => {
  const { make } = elements;
  const MOVES = [
    { label: "+", name: "Zoom in", keys: ["+", "="], scale: 0.5 },
    { label: "−", name: "Zoom out", keys: ["-", "_"], scale: 2 },
    { label: "←", name: "Earlier", keys: ["ArrowLeft"], shift: -0.25 },
    { label: "→", name: "Later", keys: ["ArrowRight"], shift: 0.25 },
    { label: "All", name: "Show all", keys: ["0"], scale: Infinity },
  ];
  const HINT = "With the plot or these buttons in focus: + and − zoom, ← and → move, 0 shows all. Or drag to zoom, and double-click to go back.";
  const LEAST_SPAN = 0.01;

  /** `whole()` gives the full range of each axis. The view never leaves it. */
  return (plot, whole) => {
    function move({ scale = 1, shift = 0 }) {
      const ranges = Object.entries(whole()).map(([axis, [first, last]]) => {
        const [from, to] = plot.layout[axis].range;
        const span = Math.min(last - first, Math.max(LEAST_SPAN, (to - from) * scale));
        const start = Math.max(first, Math.min(last - span, (from + to - span) / 2 + shift * span));
        return [`${axis}.range`, [start, start + span]];
      });
      Plotly.relayout(plot, Object.fromEntries(ranges));
    }
    const buttons = MOVES.map((how) => make("button", { title: how.name, ariaLabel: how.name, onclick: () => move(how) }, how.label));
    const controls = make("div", { className: "controls" }, ...buttons, make("span", { className: "hint for-keyboards" }, HINT));
    Object.assign(plot, { tabIndex: 0, role: "group", ariaLabel: `Plot over time. ${HINT}` });
    plot.onpointerdown = () => plot.focus({ preventScroll: true, focusVisible: false }); // Plotly keeps a click from doing so
    plot.onkeydown = controls.onkeydown = (event) => {
      const how = MOVES.find(({ keys }) => keys.includes(event.key));
      if (!how || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      move(how);
    };
    return controls;
  };
})();
