// The lists of what the visitor has rated and dismissed.

import { model } from "./api.js";
import { byId, element, refill } from "./dom.js";
import { counted } from "./format.js";
import { crossButton, itemLine, titleOf } from "./lines.js";
import { ratingControl } from "./rating.js";
import { dismissed, onTaste, rated } from "./taste.js";

// Lines that stay are left alone, so that nothing moves under a finger or loses the focus.
function showRated() {
  const [list, entries] = [byId("mine"), rated.entries()];
  const missing = new Map(entries.map((entry) => [entry.item, entry]));
  for (const line of [...list.children]) {
    if (missing.delete(line.dataset.item)) continue;
    const neighbour = (line.nextSibling ?? line.previousSibling)?.querySelector("a");
    if (line.contains(document.activeElement)) (neighbour ?? byId("as-guest")).focus({ preventScroll: true });
    line.remove();
  }
  for (const entry of missing.values()) {
    const remove = crossButton(`Remove ${titleOf(entry)}`, () => rated.remove(entry));
    list.prepend(itemLine(entry, model.predicts && ratingControl(entry), remove));
  }
  const heading = model.predicts ? "Your ratings" : "What you had";
  byId("mine-heading").textContent = entries.length ? `${heading} (${entries.length})` : heading;
  const none = model.predicts ? "None yet. Dislikes say as much as likes." : "Nothing yet.";
  const aside = rated.saved.get().length - entries.length;
  const others = aside ? ` Set aside, since made with another model: ${aside}.` : "";
  byId("mine-note").textContent = (entries.length ? "Kept in this browser alone." : none) + others;
  byId("clear").hidden = !entries.length && !aside;
}

function showDismissed() {
  const [box, entries] = [byId("dismissed"), dismissed.entries().reverse()];
  const line = (entry) => {
    const properties = { ariaLabel: `Restore ${titleOf(entry)}`, onclick: () => dismissed.remove(entry) };
    return itemLine(entry, element("button.quiet", properties, "Restore"));
  };
  refill(box.querySelector("ul"), entries.map(line));
  box.querySelector("summary").textContent = counted(entries.length, "dismissed item");
  box.hidden = !entries.length;
}

byId("clear").onclick = () => {
  if (!confirm("Clear everything that you have rated, marked or dismissed in this browser?")) return;
  rated.clear();
  dismissed.clear();
};
onTaste(showRated);
onTaste(showDismissed);
