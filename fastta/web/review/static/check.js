// Check: a random sample, and the accuracy that it shows.

import { evidence, following, hasEstimate, interval } from "./accuracy.js";
import { state } from "./api.js";
import { answer } from "./changes.js";
import { find } from "./dom.js";
import { Questions } from "./question.js";

const cannotTell = (photo) => answer([photo], () => ({ unsure: true }), { question: photo });

const questions = new Questions(find("#check"), {
  listed: () => state.audit,
  passed: () => state.unsure,
  pass: { title: "Can't tell", save: cannotTell },
  audit: true,
});

const updateAccuracy = following((accuracy) => {
  const card = find("#accuracy");
  const known = accuracy.estimate !== null;
  card.classList.toggle("known", known);
  card.classList.toggle("estimated", hasEstimate(accuracy));
  find("strong", card).textContent = known ? interval(accuracy) : "How good is it?";
  find("span", card).textContent = known ? "of the labels are right" : "";
  find("#sample").textContent = known
    ? evidence(accuracy)
    : "Name thirty or more random photos to find out. Do this last, when you are done teaching.";
  for (const name of ["low", "high", "estimate"]) {
    card.style.setProperty(`--${name}`, `${100 * accuracy[name]}%`);
  }
});

export function update() {
  questions.update();
  updateAccuracy();
}

export const enter = () => questions.enter();
export const key = (event) => questions.key(event);
