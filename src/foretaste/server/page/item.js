// The dialog about one item.

import { ask, model, orNull } from "./api.js";
import { byId, element } from "./dom.js";
import { counted, onScale, percent, plain } from "./format.js";
import { job } from "./job.js";
import { itemLine, titleOf } from "./lines.js";
import { ratingControl } from "./rating.js";
import { go, onRoute, route } from "./route.js";
import { dismissed, onTaste, person, rated } from "./taste.js";

const SIMILAR = 6;
const MOST_BARS = 11;
const dialog = byId("item");
let showChoices = () => {};

async function load(signal) {
  const { item, user } = route();
  if (item === null) return;
  const own = user !== null && (await orNull(ask("item", { item, user }, signal)));
  const facts = own || (await ask("item", { item }, signal));
  // The visitor's own rating of the item is left out, or the model would merely repeat it.
  const about = user === null ? { pairs: [{ item }], ...person(null, { except: item }) } : { pairs: [{ user, item }] };
  const hasBars = model.levels.length > 0 && model.levels.length <= MOST_BARS;
  const [predicted, chances, similar] = await Promise.all([
    model.predicts && orNull(ask("predict", about, signal)),
    hasBars && orNull(ask("distribution", about, signal)),
    orNull(ask("similar", { item, n: SIMILAR }, signal)),
  ]);
  const parts = [
    attributes(facts),
    predicted && prediction(predicted.predictions[0], user),
    chances && bars(chances.distribution),
    own && element("p", {}, "User ", element("bdi", {}, user), history(own)),
    choices(facts),
    similar?.similar.length && element("h3", {}, "Similar items"),
    similar?.similar.length && element("ul.similar", {}, ...similar.similar.map((each) => itemLine(each))),
  ];
  byId("item-title").textContent = titleOf(facts);
  byId("item-body").replaceChildren(...parts.filter(Boolean));
}

function attributes({ item, count, attributes: cells }) {
  const text = (value) => (typeof value === "number" ? plain(value) : [value].flat().join(", "));
  const rows = [...Object.entries(cells), [model.events || !model.scale ? "had by" : "rated by", counted(count, "user")], ["id", item]];
  const pair = ([name, value]) => [element("dt", {}, name), element("dd", { dir: "auto" }, text(value))];
  return element("dl", {}, ...rows.flatMap(pair));
}

function prediction(row, user) {
  const whom = row.basis === "unknown_user" ? ["someone new"] : user === null ? ["you"] : ["user ", element("bdi", {}, user)];
  const range = "low" in row && `Nine times in ten, from ${onScale(row.low)} to ${onScale(row.high)}.`;
  const caveat = row.basis === "no_neighbors" && "No neighbours were found, so this rests on averages.";
  return element(
    "div",
    {},
    element("h3", {}, "Predicted for ", ...whom, ": ", element("strong.prediction", {}, onScale(row.prediction))),
    element("p.note", {}, range || caveat),
  );
}

function bars(rows) {
  const most = Math.max(...rows.map((row) => row.probability));
  const column = ({ rating, probability }) => {
    const bar = element("span.bar");
    bar.style.height = `${(4.5 * probability) / most}rem`;
    return element("li", {}, element("span.level", {}, plain(rating)), bar, element("span.chance", {}, percent(probability)));
  };
  const caption = element("figcaption.note", {}, "The chance of each rating");
  return element("figure", {}, element("ol.chances", {}, ...rows.map(column)), caption);
}

function history({ had, rating }) {
  if (rating !== null) return ` rated it ${plain(rating)}.`;
  return had ? " had it." : ` has not ${model.predicts ? "rated" : "had"} it.`;
}

function choices(item) {
  const remove = element("button.quiet", {}, "Remove my rating");
  const dismiss = element("button.toggle", {}, "Not interested");
  remove.onclick = () => {
    rated.remove(item);
    dismiss.focus();
  };
  dismiss.onclick = () => (dismissed.find(item) ? dismissed.remove(item) : dismissed.put(item));
  showChoices = () => {
    remove.hidden = !model.predicts || !rated.find(item);
    dismiss.ariaPressed = Boolean(dismissed.find(item));
  };
  showChoices();
  const heading = model.predicts && element("h3", {}, "Your rating");
  return element("div", {}, heading, element("div.choices", {}, ratingControl(item), dismiss, remove));
}

const run = job(byId("item-problem"), load);

function show(item) {
  byId("item-body").replaceChildren();
  byId("item-problem").replaceChildren();
  byId("item-title").textContent = "…";
  run();
  if (item === null) return dialog.close();
  dialog.showModal();
  byId("item-title").focus();
}

const close = () => go({ item: null });

byId("close-item").onclick = close;
dialog.onclose = () => !dialog.open && byId("unlock").hidden && close();
dialog.onclick = ({ target, clientX: x, clientY: y }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) close();
};
onRoute("item", show);
onTaste(() => showChoices());
