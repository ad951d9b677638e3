// A figure's legend as buttons above it. Plotly's own takes its room from the plot, and no key reaches it.
const legendOf = (() => {
  const MOST_ON_A_PHONE = 14;
  const { make } = elements;
  const ENTITIES = { "&lt;": "<", "&gt;": ">", "&#37;": "%", "&amp;": "&" };
  const unescaped = (name) => name.replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);

  function swatch({ mode = "", marker = {}, line = {} }) {
    const shape = mode.includes("lines") ? "line" : marker.symbol?.startsWith("diamond") ? "diamond" : mode ? "dot" : "";
    const element = make("span", { className: `swatch ${shape}` }), { style } = element;
    style[shape === "diamond" ? "color" : "backgroundColor"] = line.color ?? marker.color;
    if (line.dash === "dash") style.backgroundImage = "linear-gradient(90deg, #0000 35%, #fff 0 65%, #0000 0)";
    if (marker.line?.width) style.border = `1px solid ${marker.line.color}`;
    const ink = marker.pattern?.fgcolor;
    if (marker.pattern?.shape === "/") style.backgroundImage = `repeating-linear-gradient(135deg, ${ink} 0 1px, #0000 0 4px)`;
    else if (ink) Object.assign(style, { backgroundImage: `radial-gradient(${ink} 1px, #0000 0)`, backgroundSize: "5px 5px" });
    return element;
  }

  /** A button hides or shows its traces by calling `setVisible(indices, isVisible)`. */
  return ({ data, layout }, isNarrow, setVisible) => {
    const named = data.filter((trace) => trace.name && trace.showlegend !== false && trace.type !== "heatmap");
    const buttons = (layout.showlegend ?? named.length > 1 ? named : []).map((trace) => {
      const belongs = (other) => other === trace || (trace.legendgroup && other.legendgroup === trace.legendgroup);
      const button = make("button", { ariaPressed: true, title: "Hide or show" }, swatch(trace), unescaped(trace.name));
      button.onclick = () => {
        const isVisible = button.ariaPressed === "false";
        button.ariaPressed = isVisible;
        setVisible(data.flatMap((other, index) => (belongs(other) ? [index] : [])), isVisible);
      };
      return button;
    });
    if (buttons.length <= MOST_ON_A_PHONE) return make("div", { className: "legend" }, ...buttons);
    const summary = make("summary", {}, `Legend: ${buttons.length} entries`);
    return make("details", { className: "legend", open: !isNarrow }, summary, ...buttons);
  };
})();
