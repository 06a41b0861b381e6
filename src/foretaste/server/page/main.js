// Starts the page. Each part listens to the route and to the visitor's taste, and draws itself.

import "./item.js";
import "./list.js";
import "./mine.js";
import "./user.js";
import { ask, model } from "./api.js";
import { byId } from "./dom.js";
import { buildFilters } from "./filters.js";
import { counted, plain } from "./format.js";
import { job } from "./job.js";
import { onToken, unlock } from "./lock.js";
import { announce } from "./route.js";
import { changed, setAsideUnfit } from "./taste.js";

const start = job(byId("start-problem"), async (signal) => {
  Object.assign(model, await ask("model", null, signal));
  await setAsideUnfit(signal);
  const sizes = ["rating", "event", "user", "item"]
    .filter((noun) => model[`${noun}s`])
    .map((noun) => counted(model[`${noun}s`], noun));
  const scale = model.scale ? `, scale ${model.scale.map(plain).join(" to ")}` : "";
  byId("summary").textContent = `${model.model}: ${sizes.join(", ")}${scale}`;
  buildFilters();
  unlock();
  changed();
  announce({ always: true });
});

const onceStarted = (listener) => () => document.querySelector("main").hidden || listener();

addEventListener("popstate", onceStarted(announce));
addEventListener("storage", onceStarted(changed)); // the visitor rated something in another tab
addEventListener("pageshow", ({ persisted }) => persisted && start());
onToken(start);
start();
