// Starts the page, shows one view at a time, and hands each key to whatever is in front.

import { follow, state } from "./api.js";
import * as ask from "./ask.js";
import * as browse from "./browse.js";
import { undo } from "./changes.js";
import * as check from "./check.js";
import { counted, find, number, toast } from "./dom.js";
import * as exporting from "./export.js";
import * as viewer from "./viewer.js";

const VIEWS = { ask, browse, check, export: exporting };
const NAMES = Object.keys(VIEWS);
const viewName = () => NAMES.find((name) => `#${name}` === location.hash) ?? NAMES[0];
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

function draw() {
  showProblem(state.problem);
  find("#title").textContent = state.title;
  document.title = `${state.title} · fastta review`;
  find("nav").hidden = !state.ready;
  const name = state.ready ? viewName() : "loading";
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  if (!state.ready) return showProgress(state);

  for (const link of find("nav").children) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  const answers = state.answered.length;
  find("#saved").textContent = answers ? `${counted(answers, "answer")} saved` : "";
  find("#saved").title = state.file;
  if (state.notices.length > notices) toast(state.notices.at(-1), 8);
  notices = state.notices.length;
  VIEWS[name].update();
  if (shown !== name) VIEWS[name].enter?.();
  shown = name;
}

/** Returns whether the key was used up. */
function handle(event) {
  const dialog = find("dialog[open]");
  const view = VIEWS[viewName()];
  if (!state.ready || event.defaultPrevented || event.target.matches("input")) return false;
  // Some keyboards need AltGr, which counts as Ctrl and Alt, for the brackets.
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    const action = { z: undo, a: view.selectAll }[event.key];
    if (dialog || !action) return false;
    if (!event.repeat) action();
    return true;
  }
  const step = { "[": NAMES.length - 1, "]": 1 }[event.key];
  if (event.altKey && !step) return false;
  if (dialog) return { viewer, labeller: browse }[dialog.id]?.key(event);
  if (step) location.hash = NAMES[(NAMES.indexOf(viewName()) + step) % NAMES.length];
  else if (event.key === "?") find("#keys").showModal();
  else return view.key(event);
  return true;
}

addEventListener("keydown", (event) => handle(event) && event.preventDefault());
addEventListener("hashchange", draw);
find("#undo").onclick = undo;
find("#show-keys").onclick = () => find("#keys").showModal();
for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}
follow(draw, (error) => showProblem(error.message));
