// The list beside the grid: a group for each class, and a few that cut across them.

import { state } from "./api.js";
import { element, find, number, plain } from "./dom.js";

const list = find("#groups");
const search = find("#browse aside input");
const FEW_CLASSES = 12;

export const classGroup = (label) => ({ kind: "class", label, title: label });
export const isSame = (a, b) => a.kind === b.kind && a.label === b.label;

export function allGroups() {
  return [
    { kind: "check", title: "Worth a look", count: state.to_check },
    { kind: "yours", title: "Your labels", count: state.answered.length },
    { kind: "none", title: "No class", count: state.no_class },
    ...state.classes.map(({ name, count }) => ({ ...classGroup(name), count })),
  ];
}

export function showGroups(current, choose) {
  const wanted = plain(search.value);
  const groups = allGroups().filter((group) => plain(group.title).includes(wanted));
  const place = groups.findIndex((group) => isSame(group, current));
  const hadFocus = list.contains(document.activeElement);
  const buttons = groups.map((group, at) =>
    element(
      "button",
      {
        type: "button",
        role: "tab",
        className: group.kind,
        title: group.title,
        ariaSelected: at === place,
        tabIndex: at === Math.max(place, 0) ? 0 : -1,
        onclick: () => choose(group),
      },
      element("span", {}, group.title),
      element("small", {}, number(group.count)),
    ),
  );
  list.replaceChildren(...buttons);
  if (hadFocus) buttons[place]?.focus();

  search.hidden = state.classes.length <= FEW_CLASSES && !wanted;
  search.oninput = () => showGroups(current, choose);
  search.onkeydown = (event) => event.key === "Enter" && buttons[0]?.click();
  list.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    buttons[place + step]?.click();
  };
}
