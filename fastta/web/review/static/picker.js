// Chooses a class: the likeliest on number keys, and any other by typing its name.

import { state } from "./api.js";
import { addClass } from "./changes.js";
import { element, percent, plain, startsName } from "./dom.js";

const MATCHES = 7;

export class Picker {
  #choices = [];
  #active = 0;

  /** `pick` gets a class's name, or null for no class. */
  constructor(root, pick) {
    this.pick = pick;
    this.list = element("div", { className: "choices" });
    this.input = element("input", {
      placeholder: "Type to find or add a class",
      ariaLabel: "Find or add a class",
      autocomplete: "off",
      spellcheck: false,
      oninput: () => this.#draw(),
      onkeydown: (event) => this.#searchKey(event),
    });
    root.append(this.input, this.list);
  }

  /** Each choice is `{ label, probability }`, and the probability may be left out. */
  offer(choices, typed = "") {
    this.#choices = choices;
    this.input.value = typed;
    this.#draw();
  }

  /** Takes a key that was pressed outside any text box. Returns whether that used it up. */
  key(event) {
    if (/^\d$/.test(event.key)) {
      const choice = event.key === "0" ? { label: null } : this.#choices[event.key - 1];
      if (choice && !event.repeat) this.pick(choice.label);
      return true;
    }
    if (startsName(event)) this.input.focus();
    return event.key === "/";
  }

  #draw() {
    const typed = this.input.value.trim();
    const hadFocus = [...this.list.children].indexOf(document.activeElement);
    this.list.replaceChildren(...(typed ? this.#found(typed) : this.#numbered()));
    this.list.children[hadFocus]?.focus();
    // A slip of the finger and Enter must not make a class.
    this.#activate(typed && !this.list.firstChild.classList.contains("new") ? 0 : -1);
  }

  #numbered() {
    const rows = this.#choices.map(({ label, probability }, at) => {
      const row = this.#row(String(at + 1), label, () => this.pick(label));
      if (probability !== undefined) {
        row.style.setProperty("--share", percent(probability));
        row.append(element("small", {}, probability < 0.005 ? "" : percent(probability)));
      }
      return row;
    });
    return [...rows, this.#row("0", "No class", () => this.pick(null), "none")];
  }

  #found(typed) {
    const wanted = plain(typed);
    const rank = (name) =>
      [
        name === wanted,
        name.startsWith(wanted),
        name.includes(` ${wanted}`),
        name.includes(wanted),
      ].indexOf(true);
    const matches = state.classes
      .map(({ name }) => ({ name, rank: rank(plain(name)) }))
      .filter((match) => match.rank >= 0)
      .sort((a, b) => a.rank - b.rank);
    const rows = matches
      .slice(0, MATCHES)
      .map(({ name }) => this.#row("↵", name, () => this.pick(name), "found"));
    if (matches[0]?.rank === 0) return rows;
    const add = async () => {
      const name = await addClass(typed);
      if (name) this.pick(name);
    };
    return [...rows, this.#row("+", `Add the class “${typed}”`, add, "new")];
  }

  #row(key, text, onclick, kind = "") {
    const parts = [element("kbd", {}, key), element("span", { title: text }, text)];
    return element("button", { type: "button", className: `choice ${kind}`, onclick }, ...parts);
  }

  #activate(place) {
    this.#active = place;
    for (const [at, row] of [...this.list.children].entries()) {
      row.classList.toggle("active", at === place);
    }
  }

  #searchKey(event) {
    const rows = this.list.children;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      this.#activate(Math.min(Math.max(this.#active + step, 0), rows.length - 1));
    } else if (event.key === "Enter") {
      if (!event.repeat) rows[this.#active]?.click();
    } else if (event.key === "Escape") {
      this.offer(this.#choices);
      this.leave();
    } else {
      return;
    }
    event.preventDefault();
  }

  /** Gives the number keys back. */
  leave() {
    if (document.activeElement === this.input) this.input.blur();
  }
}
