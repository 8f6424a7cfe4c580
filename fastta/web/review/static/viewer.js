// The large view of one photo, with its likeliest classes and the photos most like it.

import { call } from "./api.js";
import { answer } from "./changes.js";
import { find, labelText, percent, toast } from "./dom.js";
import { showLarge, showStrip } from "./photo.js";
import { Picker } from "./picker.js";

const dialog = find("#viewer");
const STANDING = { user: "Your label", audit: "Your label, from Check" };
let shown = null; // the photo that a key would label
let wanted;
let row = [];

const picker = new Picker(find(".picker", dialog), async (label) => {
  const photo = shown;
  if (!photo || !(await answer([{ photo: photo.id, label }]))) return;
  toast(`${photo.name}: ${labelText(label)}`);
  if (!step(1)) dialog.close();
});

/** The arrow keys move among `ids`. */
export async function view(id, ids = []) {
  [shown, wanted, row] = [null, id, ids];
  const photo = await call(`photos/${id}`).catch((error) => toast(error.message, 8));
  if (!photo || wanted !== id) return;
  shown = photo;
  showLarge(find("figure", dialog), photo);
  find("h2", dialog).textContent = labelText(photo.label);
  find("#standing").textContent =
    STANDING[photo.by] ?? `The model's label, ${percent(photo.confidence)} sure`;
  picker.offer(photo.choices);
  showStrip(find(".strip", dialog), photo.similar, (other) => labelText(other.label), view);
  if (!dialog.open) dialog.showModal();
  dialog.focus();
}

function step(by) {
  const id = row[row.indexOf(wanted) + by];
  if (id !== undefined) view(id, row);
  return id !== undefined;
}

export function onMoreSimilar(show) {
  find("#more-similar").onclick = () => {
    if (shown) show(shown);
    dialog.close();
  };
}

dialog.tabIndex = -1;
dialog.onclose = () => {
  wanted = null;
};

export function key(event) {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  return by ? step(by) : picker.key(event);
}
