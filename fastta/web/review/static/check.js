// Check: a random sample, and the accuracy that it shows.

import { state } from "./api.js";
import { counted, find, percent } from "./dom.js";
import { Questions } from "./question.js";

const questions = new Questions(find("#check"), () => state.audit, true);

/** Rounded outwards, so that the interval keeps its promise. */
export const interval = ({ low, high }) =>
  `${percent(low, Math.floor)} to ${percent(high, Math.ceil)}`;

export function update() {
  const { estimate, low, high, checked, wrong } = state.accuracy;
  const card = find("#accuracy");
  const known = estimate !== null;
  questions.update();
  card.classList.toggle("known", known);
  find("strong", card).textContent = known ? percent(estimate) : "How good is it?";
  find("span", card).textContent = known ? "of the labels are right" : "";
  find(".quiet", card).textContent = known
    ? `95% interval: ${interval(state.accuracy)}. ${counted(checked, "photo")} checked, ${wrong} wrong.`
    : "Name about thirty random photos to find out. Do this last, when you are done teaching.";
  for (const [name, share] of Object.entries({ low, high, estimate })) {
    card.style.setProperty(`--${name}`, `${100 * share}%`);
  }
}

export const key = (event) => questions.key(event);
