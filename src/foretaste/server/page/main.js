// What the page does. A guest's ratings live only here, and are sent with each question.

import { Refusal, ask, latestOnly, useToken } from "./api.js";
import { element, itemLine, note, plain, ratingControl, reasons, recommendationLine, titleOf } from "./views.js";

const FOUND = 6;
const RECOMMENDED = 8;
const THEIRS = 15;

const byId = (id) => document.getElementById(id);
const ratings = new Map(); // item id → rating
let model;
let user = null; // null while a guest is rating

const search = latestOnly(async (signal) => {
  const { items } = await ask("search", { text: byId("search").value, n: FOUND }, signal);
  const lines = items.map((item) => itemLine(item, control(item)));
  byId("found").replaceChildren(...(lines.length ? lines : [note("Nothing matches.")]));
});

const recommend = latestOnly(async (signal) => {
  const who = user === null ? { ratings: Object.fromEntries(ratings) } : { user };
  const question = { ...who, n: RECOMMENDED, by: byId("order").value };
  const { recommendations } = await ask("recommend", question, signal);
  const lines = recommendations.map((row) => recommendationLine(model, row));
  byId("heading").replaceChildren(...heading());
  byId("recommendations").replaceChildren(...(lines.length ? lines : [note("No unrated item is left.")]));
  const explaining = recommendations.map(async ({ item, basis }, place) => {
    if (basis !== "model") return;
    const { explanation } = await ask("explain", { ...who, item }, signal);
    lines[place].querySelector(".why").replaceChildren(...reasons(model, explanation));
  });
  await Promise.all(explaining);
});

const lookUp = latestOnly(async (signal) => {
  user = byId("user-id").value;
  for (const list of ["theirs", "recommendations"]) byId(list).replaceChildren();
  byId("their-count").textContent = "Their ratings";
  byId("heading").textContent = "Recommendations";
  const reply = await ask("ratings", { user, n: THEIRS }, signal);
  const highest = reply.count > THEIRS ? `The highest ${THEIRS} of their` : "Their";
  byId("their-count").textContent = `${highest} ${reply.count.toLocaleString("en")} ratings`;
  const line = (row) => itemLine(row, element("strong", {}, plain(row.rating)));
  byId("theirs").replaceChildren(...reply.ratings.map(line));
  await recommend();
});

function heading() {
  if (user !== null) return ["Recommended for ", element("bdi", {}, user)];
  return [ratings.size ? "Recommended for you" : "A place to start"];
}

function control(item) {
  const node = ratingControl(model, item, ratings.get(item.item), (rating) => {
    if (!ratings.has(item.item)) byId("mine").prepend(myLine(item));
    ratings.set(item.item, rating);
    changed(item, node);
  });
  return node;
}

function myLine(item) {
  const remove = element("button", { className: "remove", ariaLabel: `Remove ${titleOf(item)}` }, "×");
  const line = itemLine(item, control(item), remove);
  remove.onclick = () => {
    ratings.delete(item.item);
    line.remove();
    byId("search").focus();
    changed(item);
  };
  return line;
}

// The control in use is left alone, so that it keeps the keyboard's focus.
function changed(item, inUse) {
  for (const node of byId("guest").querySelectorAll(".rating")) {
    if (node !== inUse && node.parentNode.dataset.item === item.item) node.replaceWith(control(item));
  }
  attempt(recommend);
}

async function attempt(task) {
  byId("problem").hidden = true;
  try {
    await task();
  } catch (error) {
    if (error.name === "AbortError") return;
    const locked = error.status === 401;
    byId("unlock").hidden = !locked;
    if (locked && !byId("token").value) return byId("token").focus();
    const message = error instanceof Refusal ? error.message : "The server does not answer.";
    byId("problem").textContent = locked ? "That is not the server's token." : message;
    byId("problem").hidden = false;
  }
}

async function start() {
  model = await ask("model");
  const count = (name) => `${model[name].toLocaleString("en")} ${name}`;
  const sizes = ["ratings", "users", "items"].map(count).join(", ");
  byId("summary").textContent = `${model.model}: ${sizes}, scale ${model.scale.map(plain).join(" to ")}`;
  byId("user-id").value ||= model.example_user;
  byId("mode").hidden = !model.holds_ratings;
  byId("unlock").hidden = true;
  document.querySelector("main").hidden = false;
  await Promise.all([search(), recommend()]);
}

byId("search").oninput = () => attempt(search);
byId("order").onchange = () => attempt(recommend);
byId("mode").onchange = ({ target }) => {
  const isGuest = target.value === "guest";
  byId("guest").hidden = !isGuest;
  byId("user").hidden = isGuest;
  if (isGuest) user = null;
  attempt(isGuest ? recommend : lookUp);
};
byId("lookup").onsubmit = (event) => {
  event.preventDefault();
  attempt(lookUp);
};
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  useToken(byId("token").value);
  attempt(start);
};
attempt(start);
