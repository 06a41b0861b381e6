// The control with which the visitor rates an item. All of an item's controls show one value.

import { model } from "./api.js";
import { element } from "./dom.js";
import { decimals, onScale, plain } from "./format.js";
import { titleOf } from "./lines.js";
import { onTaste, rated } from "./taste.js";

const MOST_BUTTONS = 11;
const painters = new WeakMap(); // control → {item, paint(rating or undefined)}
let groups = 0;

export function ratingControl(item) {
  const [node, paint] = !model.predicts ? toggle(item) : levels() ? buttons(item) : slider(item);
  node.classList.add("rating");
  painters.set(node, { item: item.item, paint });
  paint(rated.find(item)?.rating);
  return node;
}

onTaste(() => {
  const ratings = new Map(rated.entries().map(({ item, rating }) => [item, rating]));
  for (const node of document.querySelectorAll(".rating")) {
    const { item, paint } = painters.get(node);
    paint(ratings.get(item));
  }
});

function levels() {
  const [low, high] = model.scale;
  const length = model.step ? Math.round((high - low) / model.step) + 1 : Infinity;
  if (length <= MOST_BUTTONS) return Array.from({ length }, (_, step) => low + step * model.step);
  return model.levels.length > 0 && model.levels.length <= MOST_BUTTONS && model.levels;
}

// A ranker knows only whether someone had an item.
function toggle(item) {
  const button = element("button.toggle", { ariaLabel: `I had this: ${titleOf(item)}` }, "I had this");
  button.onclick = () => (rated.find(item) ? rated.remove(item) : rated.put(item));
  return [button, (rating) => (button.ariaPressed = rating !== undefined)];
}

function buttons(item) {
  const [values, [low, high]] = [levels(), model.scale];
  const areStars = model.step && low > 0 && low <= 1 && high <= 5;
  const name = `rating-${(groups += 1)}`;
  const inputs = values.map((value) => {
    const ariaLabel = `${plain(value)} of ${plain(high)}`;
    return element("input", { type: "radio", name, ariaLabel, onchange: () => rated.put(item, value) });
  });
  const labels = values.map((value, place) => {
    const part = value % 1 ? "left" : values.includes(value - 0.5) ? "right" : "whole";
    const face = element("span", { ariaHidden: "true" }, !areStars && plain(value));
    return element(`label.${part}`, { title: plain(value) }, inputs[place], face);
  });
  const properties = { role: "radiogroup", ariaLabel: `Rating of ${titleOf(item)}` };
  const group = element(areStars ? "span.stars" : "span.numbers", properties, ...labels);
  group.onkeydown = (event) => {
    const from = inputs.indexOf(event.target);
    const [back, on] = [Math.max(from - 1, 0), Math.min(from + 1, inputs.length - 1)];
    const next = event.target.checked ? on : from;
    const moves = { ArrowLeft: back, ArrowUp: back, ArrowRight: next, ArrowDown: next };
    const input = inputs[{ ...moves, Home: 0, End: inputs.length - 1 }[event.key]];
    if (!input || event.altKey || event.metaKey) return;
    event.preventDefault(); // radio buttons would wrap around from the best rating to the worst
    input.focus();
    input.click();
  };
  return [group, (rating) => inputs.forEach((input, place) => (input.checked = values[place] === rating))];
}

function slider(item) {
  const [low, high] = model.scale;
  const step = model.step ?? 10 ** -decimals();
  const tidy = (value) => Number(value.toFixed(model.step ? 1 : decimals()));
  const [min, max] = [Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)].map((n) => tidy(n * step));
  const input = element("input", { type: "range", min, max, step, ariaLabel: `Rating of ${titleOf(item)}` });
  const shown = element("span.value", { ariaHidden: "true" });
  const node = element("span.slider", {}, input, shown);
  const paint = (rating) => {
    node.classList.toggle("unrated", rating === undefined);
    input.value = rating ?? (low + high) / 2;
    shown.textContent = rating === undefined ? "not rated" : (model.step ? plain : onScale)(rating);
    input.ariaValueText = shown.textContent;
  };
  const rate = () => {
    const rating = Math.min(Math.max(input.valueAsNumber, low), high);
    if (rating !== rated.find(item)?.rating) rated.put(item, rating);
  };
  input.oninput = () => paint(input.valueAsNumber);
  input.onchange = input.onpointerup = rate; // a press on the handle moves nothing, and still rates
  input.onpointercancel = () => paint(rated.find(item)?.rating); // the finger was scrolling
  input.onkeyup = ({ key }) => ["Enter", " "].includes(key) && rate();
  return [node, paint];
}
