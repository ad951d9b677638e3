// Stacks the tables that are too wide, and shortens the long ones until they are opened.
for (const table of document.querySelectorAll(".rows table")) {
  const FIRST_ROWS = 12, MOST_ROWS = 16;
  const rows = [...table.tBodies[0].rows], holder = table.parentElement;
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of rows) [...row.cells].forEach((cell, column) => (cell.dataset.heading = headings[column] ?? ""));

  const fit = () => {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > holder.clientWidth + 1);
  };
  if (rows.length > MOST_ROWS) {
    rows.slice(FIRST_ROWS).forEach((row) => row.classList.add("further"));
    const count = elements.make("span", { className: "hint" }), button = elements.make("button");
    const toggle = () => {
      const isShort = table.classList.toggle("shortened");
      count.textContent = isShort ? `The first ${FIRST_ROWS} of ${rows.length} rows` : `${rows.length} rows`;
      button.textContent = isShort ? "Show all" : "Show fewer";
      button.ariaExpanded = !isShort;
      fit();
      return isShort;
    };
    button.onclick = () => toggle() && button.scrollIntoView({ block: "nearest" });
    holder.append(elements.make("div", { className: "controls" }, button, count));
    toggle();
  }
  fit();
  elements.onResize(holder, fit);
}
