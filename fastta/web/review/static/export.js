// Export: a card for each thing that the labels can be turned into.

import { following, interval } from "./accuracy.js";
import { call, request, state } from "./api.js";
import { counted, element, find, number } from "./dom.js";

/** What `work` returns, or why it failed, is shown in the button's card. */
function onClick(button, failure, work) {
  const status = find("[role=status]", button.closest(".card"));
  button.onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    status.textContent = status.className = "";
    try {
      status.textContent = (await work()) ?? "";
    } catch (error) {
      [status.textContent, status.className] = [`${failure} ${error.message}`, "failed"];
    }
    button.ariaBusy = null;
  };
}

async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

onClick(find("#download"), "The table was not made.", () =>
  download("export/table", `${state.title}-results.csv`),
);

onClick(find("#sort"), "The photos were not all sorted.", () => call("export/folders", {}));

onClick(find("#make-split"), "The training set was not made.", () =>
  call("export/training-set", {
    split: find("#split").value,
    leave_out_unsure: find("#only-sure").checked,
  }),
);

onClick(find("#save"), "The classifier was not saved.", async () => {
  const name = `${state.title}.safetensors`;
  await download("export/classifier", name);
  return `Use it with: fastta classify NEW-PHOTOS --from "${name}"`;
});

find("#unreadable").ontoggle = async () => {
  const files = await call("unreadable").catch(() => []); // the banner says why
  const items = files.map(({ name, error }) =>
    element("li", {}, element("code", {}, name), `: ${error}`),
  );
  find("#unreadable ul").replaceChildren(...items);
};

const updateSummary = following((accuracy) => {
  find("#summary").textContent = [
    `You labelled ${number(state.answered.length)} of them.`,
    accuracy.estimate === null
      ? "Check can tell you how accurate the rest are."
      : `${interval(accuracy)} of the labels are right (a 95% interval, from ${counted(accuracy.checked, "checked photo")}).`,
  ].join(" ");
});

export function update() {
  const { classes, total, unreadable } = state;
  find("#export h2").textContent =
    `${counted(total - unreadable, "photo")}, ${number(classes.length)} classes`;
  find("#unreadable").hidden = !unreadable;
  find("#unreadable summary").textContent = `${counted(unreadable, "file")} could not be read`;
  find("#folder").textContent = state.folder;
  find("#split-folder").textContent = `${state.folder}-split`;
  find("#file").textContent = state.file;
  updateSummary();
}
