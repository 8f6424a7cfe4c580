// Ask me: the photos that are most worth labelling, and what each answer did.

import { state } from "./api.js";
import { counted, find, labelText } from "./dom.js";
import { showStrip } from "./photo.js";
import { Questions } from "./question.js";
import { view } from "./viewer.js";

const questions = new Questions(find("#ask"), () => state.questions, false);
find("#skip").onclick = () => questions.skip();
let shown;

function describe({ answers, undone, label, changed }) {
  const cause = answers > 1 ? `Your last ${answers} answers` : `Your answer “${labelText(label)}”`;
  const others = changed ? counted(changed, "other photo") : "no other photo";
  return `${undone ? "Taking that back" : cause} changed ${others}.`;
}

export function update() {
  const { effect } = state;
  questions.update();
  find("#effect").classList.toggle("waiting", !state.settled);
  if (shown === JSON.stringify(effect)) return;
  shown = JSON.stringify(effect);
  find("#effect p").textContent = effect
    ? describe(effect)
    : "Each answer spreads to photos like this one. About thirty give most of the gain.";
  const caption = (photo) => labelText(photo.label);
  showStrip(find("#effect .strip"), effect?.photos ?? [], caption, view);
}

export function key(event) {
  if (event.key !== "ArrowRight") return questions.key(event);
  if (!event.repeat) questions.skip();
  return true;
}
