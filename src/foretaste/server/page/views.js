// Pieces of the page. Ids and titles only ever become text nodes.

const MOST_STARS = 11;
const REASONS = 2;
const FALLBACKS = {
  unknown_user: "Popular and well liked",
  no_neighbors: "No neighbours, so this rests on averages",
};
let groups = 0;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function note(text) {
  return element("li", { className: "note" }, text);
}

export function itemLine(item, ...rest) {
  const line = element("li", {}, element("bdi", { className: "title" }, titleOf(item)), ...rest);
  line.dataset.item = item.item;
  return line;
}

export function titleOf(item) {
  return item.label ?? item.item;
}

export function plain(number) {
  return String(Number(number.toPrecision(4)));
}

// Stars where the scale has few steps, and otherwise a slider.
export function ratingControl(model, item, current, onRate) {
  const [low, high] = model.scale;
  const name = `Rating of ${titleOf(item)}`;
  const count = model.step ? Math.round((high - low) / model.step) + 1 : Infinity;
  if (count > MOST_STARS) return slider(model, name, current, onRate);
  const kind = low <= 0 ? "numbers" : model.step === 0.5 ? "stars halves" : "stars";
  const group = element("span", { className: `rating ${kind}`, role: "radiogroup", ariaLabel: name });
  groups += 1;
  for (let step = 0; step < count; step += 1) {
    const value = low + step * model.step;
    const input = element("input", {
      type: "radio",
      name: `rating-${groups}`,
      value,
      checked: value === current,
      ariaLabel: `${plain(value)} of ${plain(high)}`,
      onchange: () => onRate(value),
    });
    const face = element("span", { ariaHidden: "true" }, low <= 0 ? plain(value) : "★");
    const className = value % 1 ? "left" : "right";
    group.append(element("label", { title: plain(value), className }, input, face));
  }
  return group;
}

function slider(model, name, current, onRate) {
  const [low, high] = model.scale;
  const shown = element("output", {}, current === undefined ? "–" : plain(current));
  const input = element("input", { type: "range", min: low, max: high, ariaLabel: name });
  input.step = model.step ?? "any";
  input.value = current ?? (low + high) / 2;
  input.oninput = () => shown.replaceChildren(plain(input.valueAsNumber));
  input.onchange = () => onRate(Math.min(Math.max(input.valueAsNumber, low), high));
  return element("span", { className: "rating slider" }, input, shown);
}

export function recommendationLine(model, row) {
  const [low, high] = model.scale;
  const digits = Math.max(0, 1 - Math.floor(Math.log10((high - low) / 4 || 1)));
  const fixed = (value) => value.toFixed(Math.min(digits, 6));
  const share = (value) => `${(100 * (value - low)) / (high - low || 1)}%`;
  const range = element("span", { className: "range" });
  const point = element("span", { className: "point" });
  point.style.left = share(row.prediction);
  range.style.left = share(row.low ?? row.prediction);
  range.style.right = `calc(100% - ${share(row.high ?? row.prediction)})`;
  return itemLine(
    row,
    element("strong", { className: "prediction", title: "Predicted rating" }, fixed(row.prediction)),
    element("span", { className: "why" }, FALLBACKS[row.basis] ?? ""),
    element(
      "span",
      { className: "spread", title: "Nine ratings in ten fall in this range" },
      element("span", { className: "track", ariaHidden: "true" }, range, point),
      "low" in row ? `${fixed(row.low)} to ${fixed(row.high)}` : "",
    ),
  );
}

// The ratings that raised a prediction most, as a sentence.
export function reasons(model, explanation) {
  const ratings = explanation.filter((part) => part.term === "rating" && part.contribution > 0);
  if (!ratings.length) return ["Rests on how others rated it"];
  const byUsers = model.model.startsWith("user-knn");
  return ratings.slice(0, REASONS).flatMap((part, place) => [
    place ? " and " : byUsers ? "Rated by similar users: " : "Because of ",
    element("bdi", {}, part.label ?? part.id),
    ` (${plain(part.rating)})`,
  ]);
}
