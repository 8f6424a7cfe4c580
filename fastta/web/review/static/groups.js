// The list beside the grid: a group for each class, and a few that cut across them.

import { state } from "./api.js";
import { element, find, labelText, number, percent, plain } from "./dom.js";
import { go } from "./place.js";

const list = find("#groups");
const search = find("#browse aside input");
const FEW_CLASSES = 12;

const standing = (photo) => (photo.by === "model" ? percent(photo.confidence) : "✓ yours");
const withLabel = (photo) => `${standing(photo)} · ${labelText(photo.label)}`;

/**
 * By the server's name for it, each kind of group. `caption` gives the lines under a photo, and
 * `shownLabel` the label that they show. One that is `rare` is listed only while it has photos.
 */
const KINDS = {
  check: { title: "Worth a look" },
  edited: {
    title: "Edited photos",
    rare: true,
    order: "",
    about: "These have changed since you labelled them. A label counts again once you confirm it.",
    shownLabel: (photo) => (photo.edited ?? photo).label,
    caption: (photo) => [photo.edited ? `was ${labelText(photo.edited.label)}` : withLabel(photo)],
  },
  disputed: {
    title: "Labels in doubt",
    rare: true,
    order: "most doubtful first",
    about: "Your other labels contradict these. Each stays as you gave it until you change it.",
    caption: ({ label, rival }) => [
      `you: ${labelText(label)}`,
      rival ? `model: ${labelText(rival.label)}` : "✓",
    ],
  },
  copies: {
    title: "Near-copies",
    rare: true,
    order: "each original before its copies",
    about:
      "The same picture, resized, recompressed or cropped. A training set keeps them together.",
    caption: (photo) => [photo.copy_of ? `copy of ${photo.copy_of}` : photo.name, withLabel(photo)],
  },
  yours: { title: "Your labels", order: "by class" },
  none: { title: "No class", label: null },
  class: {},
  similar: { title: "Similar photos", order: "most alike first" },
};

/** The group that a place names. */
export function groupAt({ kind, label, like }) {
  if (!Object.hasOwn(KINDS, kind)) return null;
  const group = {
    kind,
    label,
    title: label,
    place: { view: "browse", kind, label, like },
    order: "least sure first",
    shownLabel: (photo) => photo.label,
    caption: (photo) => [photo.label === group.label ? standing(photo) : withLabel(photo)],
    ...KINDS[kind],
  };
  return group;
}

export const isSame = (a, b) => JSON.stringify(a?.place) === JSON.stringify(b?.place);

function listedGroups(current) {
  const counted = (place, count) => ({ ...groupAt(place), count });
  return [
    ...Object.keys(KINDS)
      .filter((kind) => kind in state.counts)
      .map((kind) => counted({ kind }, state.counts[kind]))
      .filter((group) => group.count || !group.rare || isSame(group, current)),
    ...state.classes.map(({ name, count }) => counted({ kind: "class", label: name }, count)),
  ];
}

export function showGroups(current) {
  const wanted = plain(search.value);
  const groups = listedGroups(current).filter((group) => plain(group.title).includes(wanted));
  const place = groups.findIndex((group) => isSame(group, current));
  const hadFocus = list.contains(document.activeElement);
  const buttons = groups.map((group, at) =>
    element(
      "button",
      {
        type: "button",
        role: "tab",
        className: group.kind === "none" ? "last" : "",
        title: group.title,
        ariaSelected: at === place,
        tabIndex: at === Math.max(place, 0) ? 0 : -1,
        onclick: () => go(group.place),
      },
      element("span", {}, group.title),
      element("small", {}, number(group.count)),
    ),
  );
  list.replaceChildren(...buttons);
  if (hadFocus) buttons[place]?.focus();

  search.hidden = state.classes.length <= FEW_CLASSES && !wanted;
  search.oninput = () => showGroups(current);
  search.onkeydown = (event) => event.key === "Enter" && buttons[0]?.click();
  list.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    buttons[place + step]?.click();
  };
}

export function revealCurrentGroup() {
  find("[aria-selected=true]", list)?.scrollIntoView({ block: "nearest" });
}
