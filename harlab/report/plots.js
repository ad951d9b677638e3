// `draw(id, figure)` puts a figure into the element with that id, with its legend and controls.
const draw = (() => {
  const { make } = elements;
  const replacers = new Map();

  /** The picture gets Plotly's own legend, since the page's is outside the plot. */
  const saveButton = (figure) => ({
    name: "Save as PNG",
    icon: Plotly.Icons.camera,
    click(plot) {
      const { showlegend, margin } = figure.layout, { width, height } = plot.layout;
      const layout = { ...plot.layout, showlegend, margin };
      Plotly.downloadImage({ data: plot.data, layout }, { format: "png", width, height, filename: plot.id });
    },
  });

  /** Builds what surrounds `plot`. Returns the function that puts a figure into it. */
  function surround(plot) {
    const above = make("div"), viewport = make("div", { className: "viewport" });
    const cue = make("p", { className: "hint", hidden: true }, "The plot is wider than the page: scroll it sideways.");
    plot.before(above, cue, viewport);
    viewport.append(plot);
    // Plotly would take a swipe for a zoom. A tap still reaches it, as the mouse event that follows.
    viewport.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
    let figure, traces, whole;
    const isNarrow = () => viewport.clientWidth < fitting.NARROW;
    const ranges = () => Object.fromEntries(fitting.axesOf(plot.layout, "x").map((axis) => [axis, [...plot.layout[axis].range]]));

    function layOut(view = {}) {
      const layout = fitting.layoutFor(figure, viewport.clientWidth);
      cue.hidden = layout.width <= viewport.clientWidth;
      if (cue.hidden) viewport.removeAttribute("tabindex");
      else viewport.tabIndex = 0;
      const modeBar = isNarrow() ? { displayModeBar: false } : { modeBarButtons: [[saveButton(figure)]] };
      Plotly.newPlot(plot, traces, layout, { displaylogo: false, showSendToCloud: false, ...modeBar });
      if (!figure.layout.meta?.overTime) return;
      whole = ranges();
      const zoomed = Object.entries(view).map(([axis, range]) => [`${axis}.range`, range]);
      if (zoomed.length) Plotly.relayout(plot, Object.fromEntries(zoomed));
    }
    elements.onResize(viewport, () => layOut(figure.layout.meta?.overTime && ranges()));

    return (next) => {
      [figure, traces] = [next, next.data.map((trace) => ({ ...trace }))];
      above.replaceChildren(legendOf(figure, isNarrow(), (indices, visible) => Plotly.restyle(plot, { visible }, indices)));
      if (figure.layout.meta?.overTime) above.prepend(zoomControls(plot, () => whole));
      if (figure.layout.meta?.caption) above.prepend(make("p", { className: "caption" }, figure.layout.meta.caption));
      layOut();
    };
  }

  return (id, figure) => {
    if (!replacers.has(id)) replacers.set(id, surround(document.getElementById(id)));
    replacers.get(id)(figure);
  };
})();
