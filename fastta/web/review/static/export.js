// Export: the table, and the sorted folders.

import { call, request, state } from "./api.js";
import { interval } from "./check.js";
import { counted, element, find, number, percent, toast } from "./dom.js";

function onClick(button, work) {
  button.onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    await work().catch((error) => toast(error.message, 8));
    button.ariaBusy = null;
  };
}

onClick(find("#download"), async () => {
  const href = URL.createObjectURL(await (await request("results.csv")).blob());
  element("a", { href, download: `${state.title}-results.csv` }).click();
  URL.revokeObjectURL(href);
});

onClick(find("#sort"), async () => {
  find("#sorted").textContent = "";
  find("#sorted").textContent = (await call("sort", {})).message;
});

export function update() {
  const { accuracy, answered, total, unreadable } = state;
  find("#export h2").textContent = `${counted(total, "photo")}, ${state.classes.length} classes`;
  find("#summary").textContent = [
    `You labelled ${number(answered.length)} of them.`,
    unreadable ? `${number(unreadable)} could not be read.` : "",
    accuracy.estimate === null
      ? "Check can tell you how accurate the rest are."
      : `About ${percent(accuracy.estimate)} of all the labels are right (95% interval: ${interval(accuracy)}).`,
  ].join(" ");
  find("#folder").textContent = state.folder;
  find("#file").textContent = state.file;
}

export const key = () => false;
