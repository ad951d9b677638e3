// Lays a figure out for a width, so that its labels leave room for its data.
const fitting = (() => {
  const NARROW = 560, LETTER = 6.4, LINE = 15; // pixels
  const LABEL_SHARE = 0.3, LEAST_COLUMN = 22;
  const letters = (text) => text.match(/&#?\w+;|./gsu) ?? [];

  /** Lines of at most `most` letters. A longer word breaks after _ . / or -, or else anywhere. */
  function wrapped(text, most) {
    const lines = [""];
    for (const piece of String(text).split(/(?<=[ _./-])/)) {
      const length = letters((lines.at(-1) + piece).trimEnd()).length;
      if (lines.at(-1) && length > most) lines.push("");
      for (const letter of letters(piece)) {
        if (letter !== " " && letters(lines.at(-1)).length >= most) lines.push("");
        lines[lines.length - 1] += letter;
      }
    }
    return lines.map((line) => line.trim());
  }
  const broken = (text, most) => String(text).split("<br>").flatMap((line) => wrapped(line, most)).join("<br>");
  const lineCount = (texts) => Math.max(1, ...texts.map((text) => text.split("<br>").length));
  const axesOf = (layout, letter) => Object.keys(layout).filter((key) => key.startsWith(`${letter}axis`));

  /** The key of a trace's axis in the layout. Plotly takes "x1" and "xaxis1" for the first, too. */
  const plainKey = (key) => key.replace(/axis1$/, "axis");
  const axisOf = (trace, letter) => plainKey(`${letter}axis${trace[`${letter}axis`]?.slice(1) ?? ""}`);

  /** A copy of the layout, with an entry for every axis. */
  function completed({ data, layout }) {
    const copy = Object.fromEntries(Object.entries(structuredClone(layout)).map(([key, value]) => [plainKey(key), value]));
    for (const trace of [{}, ...data]) for (const letter of "xy") copy[axisOf(trace, letter)] ??= {};
    return { height: 450, ...copy };
  }

  /** The names along an axis such as "yaxis2". An axis of numbers has none. */
  function categories(data, key) {
    const values = data.filter((trace) => axisOf(trace, key[0]) === key).map((trace) => trace[key[0]]);
    return [...new Set(values.filter((along) => typeof along?.[0] === "string").flat())];
  }

  /** Puts the plots of a grid below each other. */
  function stack(layout) {
    const { rows, columns } = layout.grid;
    layout.height = (layout.height - 60) * columns + 60;
    Object.assign(layout.grid, { rows: rows * columns, columns: 1, ygap: 0.3 });
  }

  function wrapRowNames({ data, layout }, width) {
    const most = Math.floor((LABEL_SHARE * width) / LETTER);
    for (const key of axesOf(layout, "y")) {
      const axis = layout[key], names = categories(data, key);
      axis.automargin = true;
      axis.ticktext &&= axis.ticktext.map((text) => broken(text, most));
      if (axis.type === "category") {
        axis.labelalias = Object.fromEntries(names.map((name) => [name, broken(name, most)]));
        const row = lineCount(Object.values(axis.labelalias)) * LINE + 4;
        layout.height = Math.max(layout.height, 90 + names.length * row);
      }
      if (axis.title?.text) {
        const share = axis.domain ? axis.domain[1] - axis.domain[0] : layout.grid ? 0.7 / layout.grid.rows : 1;
        const room = Math.floor((share * (layout.height - 70)) / LETTER);
        axis.title = { standoff: 6, ...axis.title, font: { size: 12 }, text: broken(axis.title.text, Math.max(12, room)) };
      }
    }
  }

  /** Turns the names of columns upright where they are crowded. Returns the width that they need. */
  function fitColumnNames({ data, layout }, width) {
    let least = 0;
    for (const key of axesOf(layout, "x")) {
      const axis = layout[key], names = categories(data, key);
      axis.automargin = true;
      if (axis.title?.text) axis.title = { standoff: 8, ...axis.title, font: { size: 12 }, text: broken(axis.title.text, Math.floor((0.7 * width) / LETTER)) };
      if (!names.length) continue;
      const column = Math.max(LEAST_COLUMN, (0.65 * width) / names.length), across = Math.floor(column / LETTER);
      const fitsAcross = names.every((name) => name.split(" ").every((word) => word.length <= across));
      const longest = Math.max(...names.map((name) => letters(name).length));
      const most = fitsAcross ? across : Math.max(18, Math.ceil((1.3 * longest) / Math.floor(column / LINE)));
      axis.labelalias = Object.fromEntries(names.map((name) => [name, broken(name, most)]));
      Object.assign(axis, { tickangle: fitsAcross ? 0 : -90, dtick: 1 });
      const height = fitsAcross ? LINE * lineCount(Object.values(axis.labelalias)) : LETTER * Math.min(longest, most);
      layout.height += height - LINE;
      if (layout.grid) layout.grid.ygap = ((height + 2 * LINE) * layout.grid.rows) / layout.height;
      least = Math.max(least, Math.min(LABEL_SHARE * width, 300) + LEAST_COLUMN * names.length);
    }
    return least;
  }

  /** Plotly's layout for `figure`, without a legend. It may be wider than `width`. */
  function layoutFor(figure, width) {
    const layout = { ...completed(figure), showlegend: false };
    const sides = layout.margin ?? {}, isNarrow = width < NARROW;
    layout.margin = { ...sides, t: Math.min(sides.t ?? 12, 12) };
    if (isNarrow) {
      Object.assign(layout.margin, { l: Math.min(sides.l ?? 30, 30), r: Math.min(sides.r ?? 12, 12) });
      if (layout.grid?.columns > 1) stack(layout);
    }
    // A picture keeps its shape, so it needs less height where there is less width.
    if (layout.yaxis.scaleanchor === "x" && layout.xaxis.range && layout.yaxis.range) {
      const [across, down] = [layout.xaxis.range, layout.yaxis.range].map(([from, to]) => Math.abs(to - from));
      layout.height = Math.min(layout.height, (width * down) / across + 10);
    }
    wrapRowNames({ data: figure.data, layout }, width);
    layout.width = Math.floor(Math.max(width, fitColumnNames({ data: figure.data, layout }, width)));
    return layout;
  }
  return { layoutFor, axesOf, NARROW };
})();
