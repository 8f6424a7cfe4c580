// Starts the page, shows one view at a time, and hands each key to whatever is in front.

import * as advice from "./advice.js";
import { follow, state } from "./api.js";
import * as ask from "./ask.js";
import * as browse from "./browse.js";
import { canUndo, undo } from "./changes.js";
import * as check from "./check.js";
import * as chooser from "./chooser.js";
import { counted, find, number, toast } from "./dom.js";
import * as exporting from "./export.js";
import { go, here } from "./place.js";
import * as viewer from "./viewer.js";

const VIEWS = { ask, browse, check, export: exporting };
const NAMES = Object.keys(VIEWS);
const undoButtons = document.querySelectorAll(".undo");
let shown;
let notices;

function showProblem(message) {
  find("#problem").hidden = !message;
  find("#problem").textContent = message;
}

function showProgress({ done, total }) {
  if (done) Object.assign(find("#loading progress"), { max: total, value: done });
  find("#loading p").textContent = done
    ? `${number(done)} of ${number(total)}. This is needed only once for each photo.`
    : "Getting the models ready. The first time, they are downloaded.";
}

function showSection(name) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  find("nav").hidden = !NAMES.includes(name);
  for (const link of find("nav").children) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
}

function showSaved() {
  const answers = counted(state.answered.length, "answer");
  const words = state.saved ? `${answers} saved` : `${answers} not saved`;
  find("#saved").textContent = state.answered.length ? words : "";
  find("#saved").classList.toggle("failed", !state.saved);
  find("#saved").title = state.file;
  for (const button of undoButtons) button.disabled = !canUndo();
  if (state.notices.length > notices) toast(state.notices.at(-1), 8);
  notices = state.notices.length;
}

function draw() {
  if (state.version < 0) return;
  showProblem(state.problem);
  find("#title").textContent = state.title;
  document.title = `${state.title} · fastta review`;
  if (state.failure) {
    find("#failed [role=alert]").textContent = state.failure;
    return showSection("failed");
  }
  if (!state.ready) return showProgress(state);

  const { view } = here();
  if (!NAMES.includes(view)) return go({ view: NAMES[0] }, { replace: true });
  const isEntered = shown !== view;
  shown = view;
  showSection(view);
  showSaved();
  if (isEntered) VIEWS[view].enter?.();
  VIEWS[view].update();
  viewer.update(() => VIEWS[view].photos?.() ?? []);
  advice.update();
}

/** Returns whether the key was used up. */
function handle(event) {
  const dialog = find("dialog[open]");
  const view = VIEWS[shown];
  if (!view || state.failure || event.defaultPrevented || event.target.matches("input"))
    return false;
  // Some keyboards need AltGr, which counts as Ctrl and Alt, for the brackets.
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    const actions = dialog ? { z: dialog.id === "viewer" && undo } : { z: undo, a: view.selectAll };
    if (actions[event.key] && !event.repeat) actions[event.key]();
    return Boolean(actions[event.key]);
  }
  const step = { "[": NAMES.length - 1, "]": 1 }[event.key];
  if (event.altKey && !step) return false;
  if (dialog) return { viewer, chooser }[dialog.id]?.key(event);
  if (step) go({ view: NAMES[(NAMES.indexOf(shown) + step) % NAMES.length] });
  else if (event.key === "?") find("#keys").showModal();
  else return view.key?.(event);
  return true;
}

/** A held key or a double click is one act. Its repeats would hit whatever has come up since. */
function dropRepeat(event) {
  const presses = event.key === "Enter" || (event.key === " " && !event.target.matches("input"));
  const isSecondClick =
    event.detail > 1 && event.target.closest(".choice, #selection, form button");
  if ((presses && event.repeat) || isSecondClick) {
    event.preventDefault();
    event.stopPropagation();
  }
}

for (const type of ["keydown", "click"]) addEventListener(type, dropRepeat, { capture: true });
addEventListener("keydown", (event) => handle(event) && event.preventDefault());
addEventListener("popstate", draw);
for (const button of undoButtons) button.onclick = undo;
find("#show-keys").onclick = () => find("#keys").showModal();
for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}
follow(draw, (error) => showProblem(error.message));
