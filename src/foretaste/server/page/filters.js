// The form that orders and filters the list. The model's item table decides what it offers.

import { model } from "./api.js";
import { byId, element } from "./dom.js";
import { plain } from "./format.js";
import { stored } from "./storage.js";

const form = byId("settings");
const saved = stored("sessionStorage", "settings", {});
const fields = () => [...form.elements].filter((field) => field.name);
const hadOrRated = () => (model.predicts ? "Rated" : "Had");
const isCheck = (field) => field.type === "checkbox";

export function buildFilters() {
  form.querySelectorAll(".column").forEach((node) => node.remove());
  byId("audience-field").before(...model.filters.map((column) => (column.values ? choice : range)(column)));
  byId("order-field").hidden = !model.predicts;
  byId("audience-field").firstChild.textContent = `${hadOrRated()} by at least`;
  byId("seen-label").textContent = `Include items already ${hadOrRated().toLowerCase()}`;
  for (const field of fields()) {
    const value = saved.get()[field.name];
    if (value !== undefined) field[isCheck(field) ? "checked" : "value"] = value;
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  byId("filters").open = matchMedia("(min-width: 50rem)").matches && model.filters.length <= 4;
}

// The part of a question that the form sets. Defaults are left out.
export function settings() {
  const value = (name) => (form.elements[name].validity.valid ? form.elements[name].value : "");
  const number = (name) => (value(name) === "" ? null : Number(value(name)));
  const wanted = ({ name, values }) => {
    if (values) return value(`is ${name}`) || null;
    const [low, high] = [number(`low ${name}`), number(`high ${name}`)];
    return low === null && high === null ? null : { low, high };
  };
  const given = (entries) => entries.filter(([, each]) => each !== null);
  const where = given(model.filters.map((column) => [column.name, wanted(column)]));
  const others = given([
    ["by", model.predicts && value("by") === "rating" ? "rating" : null],
    ["novelty", number("novelty") || null],
    ["diversity", number("diversity") || null],
    ["min_ratings", number("min_ratings")],
    ["seen", form.elements.seen.checked || null],
  ]);
  const count = where.length + others.length;
  byId("filter-count").textContent = count ? `${count} set` : "";
  return Object.fromEntries(where.length ? [...others, ["where", new Map(where)]] : others);
}

export function onSettings(listener) {
  form.onchange = () => {
    const state = (field) => [field.name, isCheck(field) ? field.checked : field.value];
    saved.set(Object.fromEntries(fields().map(state)));
    listener();
  };
  form.onreset = () => setTimeout(form.onchange); // the fields are reset after the event
  form.onsubmit = (event) => event.preventDefault();
}

// With more values than the server lists, any can be typed.
function choice({ name, values, distinct }) {
  const options = values.map((value) => new Option(value, value));
  if (distinct === values.length) {
    const select = element("select", { name: `is ${name}` }, new Option("Any", ""), ...options);
    return element("label.column", {}, name, select);
  }
  const suggestions = element("datalist", { id: `values-${encodeURIComponent(name)}` }, ...options);
  const input = element("input", { name: `is ${name}`, placeholder: "Any" });
  input.setAttribute("list", suggestions.id);
  return element("label.column", {}, name, input, suggestions);
}

function range(column) {
  const end = (side, word) =>
    element("input", {
      type: "number",
      step: "any",
      name: `${side} ${column.name}`,
      placeholder: plain(column[side]),
      ariaLabel: `${column.name} ${word}`,
    });
  const ends = element("span.line", {}, end("low", "from"), "to", end("high", "to"));
  return element("div.column", {}, column.name, ends);
}
