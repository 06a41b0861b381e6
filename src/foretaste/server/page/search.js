// The search box and what it finds in the catalogue.

import { ask, model } from "./api.js";
import { byId, element } from "./dom.js";
import { counted } from "./format.js";
import { job } from "./job.js";
import { Pages, itemLine } from "./lines.js";
import { ratingControl } from "./rating.js";
import { onRoute, route } from "./route.js";

const TYPING_PAUSE_MS = 80;
const pages = new Pages(byId("found"), byId("more-found"), 8);

export const searchText = () => byId("search").value.trim();

export function onSearch(listener) {
  let waiting;
  byId("search").addEventListener("input", () => {
    clearTimeout(waiting);
    waiting = setTimeout(listener, TYPING_PAUSE_MS);
  });
}

async function load(signal) {
  const [text, isGuest] = [searchText(), route().user === null];
  const { items, count } = await ask("search", { text, ...pages.wanted }, signal);
  const line = (item) => {
    const id = item.item === text && item.label && element("span.note", {}, `id ${text}`);
    return itemLine(item, id, isGuest && ratingControl(item));
  };
  pages.show(items.map(line), count);
  const shown = byId("found").children.length;
  const matches = `${shown < count ? `${shown} of ` : ""}${counted(count, "match", "matches")}`;
  const popular = model.predicts ? "The most rated. Rate some that you know." : "The most popular. Pick some that you had.";
  byId("found-count").textContent = !text ? popular : count ? matches : "Nothing matches.";
  byId("catalogue").hidden = !text && !isGuest;
}

const search = pages.connect(job(byId("search-problem"), load, { consequence: "The results are out of date." }));

onSearch(search);
onRoute("user", search);
