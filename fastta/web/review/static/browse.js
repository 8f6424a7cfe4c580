// Browse: a grid for each class, least sure first, and what can be done to a selection.

import { call, state } from "./api.js";
import { answer, nameClass } from "./changes.js";
import { counted, find, labelText, number, startsName, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { allGroups, classGroup, isSame, showGroups } from "./groups.js";
import { Picker } from "./picker.js";
import { onMoreSimilar, view } from "./viewer.js";

const labeller = find("#labeller");
const namer = find("#namer");
const ORDER = { similar: "most alike first", yours: "by class" };
let group = null;
let loaded = null; // the group that the grid shows
let loads = 0;
let revision;

const grid = new Grid(find("#grid"), {
  open: (id) =>
    view(
      id,
      grid.photos.map((photo) => photo.id),
    ),
  changed: () => {
    find("#selection").hidden = !grid.selected.size;
    find("#selection strong").textContent = `${number(grid.selected.size)} selected`;
    find("#forget").hidden = grid.selection.every(({ by }) => by === "model");
  },
});

function choose(chosen) {
  group = chosen;
  loaded = null;
  showGroups(group, choose);
  load();
}

async function load() {
  const turn = ++loads;
  const { kind, label = "", photo = 0 } = group;
  const query = new URLSearchParams({ kind, label, photo });
  const listed = await call(`photos?${query}`).catch(() => null); // the banner says why
  if (!listed || turn !== loads) return;
  const photos = loaded === group ? inOldOrder(listed) : listed;
  grid.show(photos, { named: !["class", "none"].includes(kind), fresh: loaded !== group });
  loaded = group;
  find("#reorder").hidden = photos.every((other, at) => other === listed[at]);
  find("#rename").hidden = kind !== "class";
  find(".shelf h2").textContent = group.title;
  const order = photos.length > 1 ? `, ${ORDER[kind] ?? "least sure first"}` : "";
  find(".shelf .quiet").textContent = counted(photos.length, "photo") + order;
}

/** Photos keep their order while the user works among them, and newcomers go last. */
function inOldOrder(photos) {
  const places = new Map(grid.photos.map(({ id }, at) => [id, at]));
  const place = ({ id }) => places.get(id) ?? places.size;
  return photos.toSorted((a, b) => place(a) - place(b));
}

async function answerSelection(answerOf, done) {
  const photos = grid.selection;
  if (!(await answer(photos.map((photo) => ({ photo: photo.id, ...answerOf(photo) }))))) return;
  toast(`${counted(photos.length, "photo")}: ${done}`);
  labeller.close();
  grid.select([]);
  grid.root.focus();
}

const picker = new Picker(find(".picker", labeller), (label) =>
  answerSelection(() => ({ label }), labelText(label)),
);

async function openLabeller() {
  const ids = grid.selection.map(({ id }) => id);
  find("h2", labeller).textContent = `Label ${counted(ids.length, "photo")} as`;
  picker.offer([]);
  labeller.showModal();
  labeller.focus();
  const choices = await call("choices", { photos: ids }).catch(() => []);
  picker.offer(choices, picker.input.value);
}

function openNamer(old) {
  const input = find("input", namer);
  find("h2", namer).textContent = old ? `Rename “${old}”` : "Add a class";
  find("[role=alert]", namer).textContent = "";
  input.value = old ?? "";
  find("form", namer).onsubmit = async (event) => {
    event.preventDefault();
    try {
      if (input.value !== old) choose(classGroup(await nameClass(input.value, old)));
      namer.close();
    } catch (error) {
      find("[role=alert]", namer).textContent = error.message;
    }
  };
  namer.showModal();
  input.select();
}

labeller.tabIndex = -1;
find("#label-as").onclick = openLabeller;
find("#confirm").onclick = () => answerSelection(({ label }) => ({ label }), "confirmed");
find("#forget").onclick = () => answerSelection(() => ({ forget: true }), "left to the model");
find("#deselect").onclick = () => grid.select([]);
find("#reorder").onclick = () => choose(group);
find("#rename").onclick = () => openNamer(group.label);
find("#add-class").onclick = () => openNamer();
onMoreSimilar((photo) => {
  choose({ kind: "similar", photo: photo.id, title: `Like ${photo.name}` });
  location.hash = "browse";
});

export function update() {
  const groups = allGroups();
  const exists = group && (group.kind === "similar" || groups.some((g) => isSame(g, group)));
  if (!group || (!exists && state.settled)) choose(groups[0]);
  else if (revision !== state.revision) load();
  revision = state.revision;
  showGroups(group, choose);
}

export const enter = () => grid.root.focus();

export function selectAll() {
  grid.select(grid.photos);
}

export function key(event) {
  if (labeller.open) return picker.key(event);
  if (event.key === "Escape") grid.select([]);
  if (startsName(event) && grid.atCursor) {
    if (!grid.selected.size) grid.select([grid.atCursor]);
    openLabeller();
    return picker.key(event);
  }
  return [grid.root, document.body].includes(event.target) && grid.key(event);
}
