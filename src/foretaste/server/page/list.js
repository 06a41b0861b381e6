// The recommendations.

import { Refusal, ask, model, orNull } from "./api.js";
import { byId, element, refill } from "./dom.js";
import { onSettings, settings } from "./filters.js";
import { onScale } from "./format.js";
import { job } from "./job.js";
import { MOST_ROWS, crossButton, itemLine, itemLink, titleOf } from "./lines.js";
import { showNews } from "./panes.js";
import { onRoute, route } from "./route.js";
import { dismissed, onTaste, person, rated } from "./taste.js";

const FIRST_LENGTH = 10;
const REASONS = 2;
const list = byId("recommendations");
let length = FIRST_LENGTH;
let shown = null; // whom the list on show is for, its length and its items

async function load(signal) {
  const { user } = route();
  // The server would give an unknown user the popular items, as if they were theirs.
  if (user !== null && !(await orNull(ask("ratings", { user, n: 1 }, signal)))) {
    return showNothing("There is no list, since the model does not know this user.");
  }
  const deny = dismissed.entries().map(({ item }) => item);
  const question = { ...person(user), ...settings(), n: length, reasons: REASONS, deny };
  const { recommendations: rows } = await ask("recommend", question, signal);
  const isPersonal = user !== null || rated.entries().length > 0;
  const whom = user === null ? "you" : element("bdi", {}, user);
  byId("heading").replaceChildren(...(isPersonal ? ["Recommended for ", whom] : ["A place to start"]));
  byId("legend").textContent = rows.length ? legend(rows[0], question) : "No item is left under these filters.";

  const before = shown?.user === user && shown.length === length ? shown.items : null;
  const lines = rows.map((row) => line(row, user, before && !before.includes(row.item)));
  const items = rows.map(({ item }) => item);
  refill(list, lines);
  if (document.activeElement === byId("more-recommendations")) {
    lines[shown?.items.length]?.querySelector("a").focus({ preventScroll: true });
  }
  list.classList.remove("stale");
  byId("more-recommendations").hidden = rows.length < length || length === MOST_ROWS;
  showNews(before ? news(before, items) : "");
  shown = { user, length, items };
}

function news(before, items) {
  const added = items.filter((item) => !before.includes(item)).length;
  return added ? `${added} new` : items.some((item, place) => item !== before[place]) ? "Reordered" : "";
}

function legend(row, { by }) {
  if (!("prediction" in row)) return "The likeliest picks come first.";
  const order = by ? "" : "Ordered by the chance of being picked and liked. ";
  return `${order}${"low" in row ? "“Likely” is nine times in ten." : ""}`;
}

function line(row, user, isNew) {
  const predicted = "prediction" in row && element("strong.prediction", {}, onScale(row.prediction));
  const range = "low" in row && element("span.spread", {}, `likely ${onScale(row.low)} to ${onScale(row.high)}`);
  const node = itemLine(
    row,
    element("span.why", {}, ...reasons(row, user)),
    predicted && element("span.figures", {}, element("span", {}, "predicted ", predicted), range),
    crossButton(`Dismiss ${titleOf(row)}`, () => dismissed.put(row)),
  );
  node.classList.toggle("new", Boolean(isNew));
  return node;
}

function reasons({ because, because_labels: labels }, user) {
  const verb = !model.predicts ? "had" : user !== null && model.events ? "liked or had" : "liked";
  return because.flatMap((item, place) => [
    place ? " and " : `Because ${user === null ? "you" : "they"} ${verb} `,
    itemLink({ item, label: labels?.[place] }, "a"),
  ]);
}

function showNothing(why) {
  shown = null;
  list.replaceChildren();
  list.classList.remove("stale");
  byId("heading").textContent = "Recommendations";
  byId("legend").textContent = why;
  byId("more-recommendations").hidden = true;
  showNews("");
}

function onFailure(error) {
  if (error instanceof Refusal) return showNothing("");
  list.classList.add("stale");
  showNews("Out of date");
}

const run = job(byId("list-problem"), load, { consequence: "This list is out of date.", onFailure });

function restart() {
  length = FIRST_LENGTH;
  run();
}

byId("more-recommendations").onclick = () => {
  length = Math.min(2 * shown.length, MOST_ROWS);
  run();
};
onTaste(run);
onSettings(restart);
onRoute("user", restart);
