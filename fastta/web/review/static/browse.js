// Browse: a grid for each class, least sure first, and what can be done to a selection.

import { call, state } from "./api.js";
import { answer, onChanged } from "./changes.js";
import * as chooser from "./chooser.js";
import { askForName, askToMerge, askToRemove } from "./classes.js";
import { counted, find, labelText, number, startsName, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { groupAt, isSame, revealCurrentGroup, showGroups } from "./groups.js";
import { address, go, here, keep, recall } from "./place.js";
import { openPhoto } from "./viewer.js";

const TOP = { top: 0, cursor: 0 };
let group = null;
let isLoaded = false;
let loading = null; // the latest request for the group's photos
let loadedVersion;

const grid = new Grid(find("#grid"), {
  open: openPhoto,
  moved: () => isLoaded && keep(address(group.place), grid.position),
  changed: () => {
    const selection = grid.selection;
    find("#selection").hidden = !selection.length;
    find("#selection strong").textContent = `${number(selection.length)} selected`;
    const isDispute = group.kind === "disputed" && selection.every(({ rival }) => rival);
    const isModels = selection.every(({ by, edited }) => by === "model" && !edited);
    find("#confirm").textContent = isDispute ? "Mine are right" : "These are right";
    find("#accept").hidden = !isDispute;
    find("#forget").hidden = isDispute || isModels;
    catchUp();
  },
});

function open(chosen) {
  [group, isLoaded, loadedVersion] = [chosen, false, undefined];
  keep("group", group.place);
  find(".shelf h2").textContent = find(".shelf h2").title = group.title;
  find(".shelf .heading .quiet").textContent = "";
  find("#about-group").textContent = group.about ?? "";
  find("#class-tools").hidden = group.kind !== "class";
  grid.show([], group.caption);
  grid.select([]);
  showGroups(group);
  revealCurrentGroup();
}

/** While photos are selected the grid stands still, so that the user acts on what they chose. */
function catchUp() {
  if (grid.selected.size || loadedVersion === state.version) return;
  loadedVersion = state.version;
  const request = call(`photos?${address(group.place).split("?")[1]}`)
    .then((listed) => loading === request && draw(listed))
    .catch(() => {}); // the banner says why
  loading = request;
}

function draw(listed) {
  if (grid.selected.size) {
    loadedVersion = undefined;
    return;
  }
  const photos = isLoaded ? inOldOrder(listed) : listed;
  grid.show(photos);
  if (!isLoaded) grid.position = recall(address(group.place)) ?? TOP;
  isLoaded = true;
  find("#reorder").hidden = photos.every((other, at) => other === listed[at]);
  const words = [counted(photos.length, "photo"), photos.length > 1 && group.order];
  find(".shelf .heading .quiet").textContent = words.filter(Boolean).join(", ");
}

/** Photos keep their order while the user works among them, and newcomers go last. */
function inOldOrder(photos) {
  const places = new Map(grid.photos.map(({ id }, at) => [id, at]));
  const place = ({ id }) => places.get(id) ?? places.size;
  return photos.toSorted((a, b) => place(a) - place(b));
}

// The user's own answers show at once, even in a grid that stands still.
onChanged((photos) => {
  const changed = new Map(photos.map((photo) => [photo.id, photo]));
  grid.show(grid.photos.map((photo) => changed.get(photo.id) ?? photo));
});

async function answerPhotos(photos, verdictOf, done) {
  const outcome = await answer(photos, verdictOf);
  if (!outcome) return null;
  if (!outcome.message) toast(`${counted(photos.length, "photo")}: ${done}`);
  grid.select([]);
  grid.root.focus();
  return outcome;
}

function labelSelection() {
  const photos = grid.selection;
  const save = (verdict) => answerPhotos(photos, () => verdict, labelText(verdict.label));
  chooser.chooseClass({ title: `Label ${counted(photos.length, "photo")} as`, photos, save });
}

const onSelection = (verdictOf, done) => () => answerPhotos(grid.selection, verdictOf, done);

find("#label-as").onclick = labelSelection;
find("#confirm").onclick = onSelection((p) => ({ label: group.shownLabel(p) }), "confirmed");
find("#accept").onclick = onSelection(({ rival }) => ({ label: rival.label }), "corrected");
find("#forget").onclick = onSelection(() => ({ forget: true }), "left to the model");
find("#deselect").onclick = () => grid.select([]);
find("#reorder").onclick = () => {
  keep(address(group.place), TOP);
  open(group);
};
find("#add-class").onclick = () => askForName();
find("#rename").onclick = () => askForName(group.label);
find("#merge").onclick = () => askToMerge(group.label, grid.photos);
find("#remove").onclick = () => askToRemove(group.label);

function exists(place) {
  if (place?.kind === "class") return state.classes.some(({ name }) => name === place.label);
  return Boolean(place && groupAt(place));
}

export function update() {
  const place = here();
  if (!exists(place)) {
    const last = exists(recall("group")) ? recall("group") : { view: "browse", kind: "check" };
    return go({ ...last, photo: place.photo, near: place.near }, { replace: true });
  }
  if (!isSame(groupAt(place), group)) return open(groupAt(place));
  if (place.photo && !place.near) grid.reveal(Number(place.photo));
  showGroups(group);
  catchUp();
}

export async function photos() {
  for (let awaited; !isLoaded && awaited !== loading; await awaited) awaited = loading;
  return grid.photos;
}

export function enter() {
  if (isLoaded) grid.position = recall(address(group.place)); // a hidden grid forgets it
  grid.root.focus();
}

export const selectAll = () => grid.select(grid.photos);

export function key(event) {
  if (event.key === "Escape") grid.select([]);
  if (startsName(event) && grid.atCursor) {
    if (!grid.selected.size) grid.select([grid.atCursor]);
    labelSelection();
    return chooser.key(event);
  }
  return [grid.root, document.body].includes(event.target) && grid.key(event);
}
