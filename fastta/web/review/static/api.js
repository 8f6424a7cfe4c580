// Talks to the server, and follows its state.

const token = new URLSearchParams(location.search).get("token") ?? "";
const STOPPED =
  "fastta has stopped. Your earlier answers are saved: run the command again and open its address.";
const RETRY_MS = 2000;

/** The server's latest state. */
export const state = {};

export async function request(path, body, signal) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`api/${path}`, { ...options, headers, signal }).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}.`);
}

export const call = async (...args) => (await request(...args)).json();

export const imageAddress = (id, size) => `images/${id}/${size}?token=${token}`;

/** Calls `changed` after each new state, and `failed` with an error while there is none. */
export async function follow(changed, failed) {
  let after = -1;
  let waiting;
  // A browser has six connections for all tabs, so a hidden tab gives its own back.
  document.addEventListener("visibilitychange", () => waiting.abort());
  for (;;) {
    waiting = new AbortController();
    const { signal } = waiting;
    if (document.hidden) await new Promise((go) => signal.addEventListener("abort", go));
    try {
      Object.assign(state, await call(`state?after=${after}`, null, signal));
    } catch (error) {
      if (signal.aborted) continue;
      failed(error);
      after = -1;
      await new Promise((go) => setTimeout(go, RETRY_MS));
      continue;
    }
    after = state.version;
    changed();
  }
}
