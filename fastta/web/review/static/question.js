// One photo at a time, with a picker: what Ask me and Check have in common.

import { call, state } from "./api.js";
import { answer, remember, undo } from "./changes.js";
import { find } from "./dom.js";
import { largeImage, showLarge } from "./photo.js";
import { Picker } from "./picker.js";

const PRELOADED = 3;

export class Questions {
  #current = null;
  #images = new Map();
  #passed = new Set(); // answered or skipped here, which the state may not show yet
  #answered = new Set();
  #classes = "";

  /** `listed()` gives the server's questions, best first. */
  constructor(root, listed, audit) {
    Object.assign(this, { root, listed, audit });
    this.picker = new Picker(find(".picker", root), (label) => this.#answer(label));
  }

  update() {
    const before = this.#answered;
    this.#answered = new Set(state.answered);
    for (const id of this.#answered) this.#passed.delete(id);
    const id = this.#current?.id;
    const classes = JSON.stringify(state.classes.map(({ name }) => name));
    if (!this.#current || (this.#answered.has(id) && !before.has(id))) this.#advance();
    else if (classes !== this.#classes) this.#offerAgain(id);
    this.#classes = classes;
    this.#preload(state.settled ? PRELOADED : undefined);
  }

  key(event) {
    if (event.key !== "ArrowLeft") return this.#current && this.picker.key(event);
    if (!event.repeat) undo();
    return true;
  }

  skip() {
    const photo = this.#current;
    if (!photo) return;
    call("skip", { photo: photo.id }).catch(() => {}); // the banner tells of a stopped server
    remember({ restore: () => this.#return(photo) });
    this.#passed.add(photo.id);
    this.#advance();
  }

  async #answer(label) {
    const photo = this.#current;
    const answers = [{ photo: photo.id, label, audit: this.audit }];
    if (!(await answer(answers, () => this.#return(photo)))) return;
    if (!this.#answered.has(photo.id)) this.#passed.add(photo.id);
    if (this.#current === photo) this.#advance();
  }

  #return(photo) {
    this.#passed.delete(photo.id);
    this.#answered.add(photo.id); // so that a state from before the undo does not move on
    this.#show(photo);
    location.hash = this.root.id;
  }

  /** Otherwise a photo's choices never change, since a finger may be on its way to a key. */
  async #offerAgain(id) {
    const photo = await call(`photos/${id}?audit=${this.audit}`).catch(() => null);
    if (photo && this.#current?.id === id) {
      this.#current.choices = photo.choices;
      this.picker.offer(photo.choices, this.picker.input.value);
    }
  }

  #upcoming() {
    const isOpen = ({ id }) => !this.#passed.has(id) && !this.#answered.has(id);
    return this.listed().filter((photo) => isOpen(photo) && photo.id !== this.#current?.id);
  }

  #advance() {
    const upcoming = this.#upcoming();
    // The audit keeps its order, so that the size of a file can't decide what is in the sample.
    const loaded = !this.audit && upcoming.find(({ id }) => this.#images.get(id)?.complete);
    this.#show(loaded || upcoming[0] || null);
    this.#preload();
  }

  #preload(count) {
    const upcoming = this.#upcoming();
    // While the labels follow an answer, decoding more than the next photo would slow them.
    const wanted = count ?? (upcoming.some(({ id }) => this.#images.has(id)) ? 0 : 1);
    const kept = upcoming
      .filter(({ id }, at) => at < wanted || this.#images.has(id))
      .map(({ id }) => [id, this.#images.get(id) ?? largeImage(id)]);
    this.#images = new Map(kept);
  }

  #show(photo) {
    const figure = find("figure", this.root);
    this.#current = photo;
    find(".asking", this.root).hidden = !photo;
    find(".finished", this.root).hidden = Boolean(photo) || !state.settled || this.listed().length;
    this.picker.leave();
    if (!photo) return figure.replaceChildren();
    showLarge(figure, photo, this.#images.get(photo.id));
    this.picker.offer(photo.choices);
  }
}
