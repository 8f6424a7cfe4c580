// What the random sample shows, in words. It is asked for only while a view shows it.

import { call, state } from "./api.js";
import { counted, percent } from "./dom.js";

const FEWEST_FOR_ESTIMATE = 20; // with fewer, one photo moves the figure by over five points

/** Returns a function to call after each new state. It calls `show` when the accuracy is new. */
export function following(show) {
  let revision;
  let isAsking = false;
  return async () => {
    while (!isAsking && revision !== state.revision) {
      [isAsking, revision] = [true, state.revision];
      await call("accuracy").then(show, () => {}); // the banner says why
      isAsking = false;
    }
  };
}

/** Rounded outwards, so that the interval keeps its promise. */
export const interval = ({ low, high }) =>
  low === 1 ? "All" : `${percent(low, Math.floor)} to ${percent(high, Math.ceil)}`;

export const hasEstimate = ({ estimate, checked }) =>
  estimate !== null && checked >= FEWEST_FOR_ESTIMATE;

export function evidence(accuracy) {
  const { estimate, checked, wrong, unsure, more } = accuracy;
  return [
    `A 95% interval${hasEstimate(accuracy) ? `, around ${percent(estimate)}` : ""}.`,
    `${counted(checked, "photo")} checked, ${wrong} wrong${unsure ? `, and ${unsure} that you couldn't tell` : ""}.`,
    more ? `About ${counted(more, "more photo")} would narrow it to ±5 points.` : "",
  ].join(" ");
}
