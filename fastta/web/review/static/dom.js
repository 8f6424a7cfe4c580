// Small helpers for the page. Users' text only ever enters it as text nodes.

export const find = (selector, root = document) => root.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share, round = Math.round) => `${round(100 * share)}%`;
export const labelText = (label) => label ?? "No class";

/** For searching: without case, accents or underscores. */
export const plain = (text) =>
  text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase().trim();

/** Whether a key begins a class's name. A slash stands in for any other first character. */
export const startsName = (event) => /^[\p{L}/]$/u.test(event.key);

let toastTimer;

export function toast(message, seconds = 3) {
  const box = find("#toast");
  box.textContent = message;
  box.hidePopover(); // shown anew, it lies above an open dialog
  box.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.hidePopover(), 1000 * seconds);
}
