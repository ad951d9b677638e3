// What the frame's other scripts build their controls from.
const elements = {
  make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  },

  /** Calls `callback` whenever the width of `element` changes. */
  onResize(element, callback) {
    let width = element.clientWidth;
    new ResizeObserver(() => {
      if (width !== element.clientWidth) requestAnimationFrame(callback);
      width = element.clientWidth;
    }).observe(element);
  },
};
