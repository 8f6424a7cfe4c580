// Photos on the page: one large, or a strip of small ones.

import { imageAddress } from "./api.js";
import { element } from "./dom.js";

export const largeImage = (id) => element("img", { src: imageAddress(id, "large"), alt: "" });

export function showLarge(figure, photo, image = largeImage(photo.id)) {
  image.alt = photo.name;
  figure.dataset.photo = photo.id;
  figure.replaceChildren(element("div", {}, image), element("figcaption", {}, photo.name));
}

/** `caption(photo)` is the text under each. */
export function showStrip(strip, photos, caption, open) {
  const buttons = photos.map((photo) =>
    element(
      "button",
      { type: "button", title: `${photo.name}: ${caption(photo)}`, onclick: () => open(photo.id) },
      element("img", { src: imageAddress(photo.id, "small"), alt: photo.name }),
      element("small", {}, caption(photo)),
    ),
  );
  strip.replaceChildren(...buttons);
}
