// The user's changes: one at a time, shown only once they are on disk, and each with its undo.

import { call } from "./api.js";
import { find, toast } from "./dom.js";

const undoable = []; // this tab's own, so that undo never takes back another tab's work
let busy = false;

async function alone(work) {
  if (busy) return null;
  busy = true;
  try {
    return await work();
  } catch (error) {
    toast(`Not saved. ${error.message}`, 8);
    return null;
  } finally {
    busy = false;
  }
}

/** `restore` puts the page back as it was. A step without a `change` never reached the file. */
export function remember(step) {
  undoable.push(step);
  find("#undo").disabled = false;
}

/** Resolves to whether it was saved. Each answer is `{ photo, label, audit }`, or `{ photo, forget }`. */
export function answer(answers, restore) {
  return alone(async () => {
    remember({ ...(await call("answers", { answers })), restore });
    return true;
  });
}

/** Adds a class, or renames `old`. Resolves to the name as it was saved. */
export async function nameClass(name, old) {
  toast("Teaching the model this name…", 60); // it may have to be loaded first
  const saved = await call("classes", { name, old }).finally(() => find("#toast").hidePopover());
  remember({ change: saved.change });
  return saved.name;
}

export const addClass = (name) => alone(() => nameClass(name));

export function undo() {
  return alone(async () => {
    const step = undoable.at(-1);
    if (!step) return;
    if (step.change !== undefined) toast((await call("undo", { change: step.change })).message);
    undoable.pop();
    find("#undo").disabled = !undoable.length;
    step.restore?.();
  });
}
