// The page's state is kept after the # of its address, so that Back, a reload and a link restore it.
const address = (() => {
  const watchers = [];
  const state = () => new URLSearchParams(location.hash.slice(1));
  const get = (key) => state().get(key);

  /** The address with `changes` applied. A value of null removes its key. */
  function changed(changes) {
    const next = state();
    for (const [key, value] of Object.entries(changes)) {
      if (value === null) next.delete(key);
      else next.set(key, value);
    }
    return `#${next}`;
  }
  const notify = (link) => watchers.forEach((watcher) => watcher(link));

  /** Notes what the page shows already. It adds no step to the history, and calls no watcher. */
  const set = (changes) => history.replaceState(null, "", changed(changes));

  /** Moves to another state, from which Back returns. */
  function go(changes, link) {
    if (changed(changes) !== location.hash) history.pushState(null, "", changed(changes));
    notify(link);
  }

  /** Calls `watcher` now and after each move, with the link that was pressed, if any. */
  function watch(watcher) {
    watchers.push(watcher);
    watcher();
  }

  /** Keeps a menu's choice under `key`, and calls `show(index)` at first and when it changes. */
  function menu(select, key, show) {
    let shown;
    const update = () => {
      const names = [...select.options].map((option) => option.value);
      select.selectedIndex = Math.max(0, names.indexOf(get(key)));
      if (names.length && shown !== select.selectedIndex) show((shown = select.selectedIndex));
    };
    select.autocomplete = "off"; // or Back would restore the menu alone
    select.addEventListener("change", () => {
      set({ [key]: select.value });
      update();
    });
    watch(update);
  }

  addEventListener("hashchange", () => notify());
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(Object.fromEntries(new URLSearchParams(link.hash.slice(1))), link);
  });
  return { get, set, go, watch, menu };
})();
