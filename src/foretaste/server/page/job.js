// Keeps one part of the page up to date, and says in that part when it is not.

import { Refusal } from "./api.js";
import { element } from "./dom.js";
import { askForToken } from "./lock.js";

const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 15_000;

// Returns a function that runs `task(signal)`, cancelling the run before. A refusal stays in
// `notice` until a run succeeds. Any other failure is also tried again, at growing intervals.
export function job(notice, task, { consequence = "", onFailure } = {}) {
  let running, retry, pause;

  async function attempt() {
    clearTimeout(retry);
    retry = null;
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      await task(signal);
      if (!signal.aborted) notice.replaceChildren();
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401) return askForToken();
      onFailure?.(error);
      if (error instanceof Refusal) return notice.replaceChildren(error.message);
      console.error(error);
      retry = setTimeout(attempt, pause);
      pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
      if (notice.querySelector("button")) return; // a screen reader would say it again
      const again = element("button", { type: "button", onclick: run }, "Try again");
      notice.replaceChildren(`The server does not answer. ${consequence}`, again);
    }
  }

  function run() {
    pause = FIRST_PAUSE_MS;
    return attempt();
  }

  addEventListener("online", () => retry && run());
  return run;
}
