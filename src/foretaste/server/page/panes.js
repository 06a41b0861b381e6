// A narrow screen shows one of the two panels, and a bar that tells when the other has changed.

import { byId } from "./dom.js";
import { go, onRoute } from "./route.js";

export function showNews(text) {
  for (const badge of [byId("news"), byId("pane-news")]) {
    badge.textContent = text;
    if (matchMedia("(prefers-reduced-motion)").matches) continue;
    badge.animate({ scale: [1, 1.25, 1] }, 350);
  }
}

function show(pane) {
  go({ pane });
  scrollTo(0, 0);
}

byId("show-taste").onclick = () => show(null);
byId("show-list").onclick = () => show("list");
onRoute("pane", (pane) => {
  document.querySelector("main").dataset.pane = pane ?? "taste";
  byId("show-taste").ariaCurrent = pane === null;
  byId("show-list").ariaCurrent = pane === "list";
});
