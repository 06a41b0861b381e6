// What the visitor has rated and dismissed. It is sent with each question, and kept only here.

import { ask, model, orNull } from "./api.js";
import { stored } from "./storage.js";

const listeners = [];
const unfit = new Set(); // entries made with another model at this address

// A list of {item, label, rating}, the latest last. The rating is null for an item merely had.
class SavedItems {
  constructor(name) {
    this.saved = stored("localStorage", name, []);
  }

  entries() {
    return this.saved.get().filter((entry) => !unfit.has(keyOf(entry)));
  }

  find({ item }) {
    return this.entries().find((entry) => entry.item === item);
  }

  put({ item, label = null }, rating = null) {
    const entry = { item, label, rating, scale: model.predicts ? model.scale : null };
    unfit.delete(keyOf(entry));
    this.#save([...this.#without(item), entry]);
  }

  remove({ item }) {
    this.#save(this.#without(item));
  }

  clear() {
    this.#save([]);
  }

  #without(item) {
    return this.saved.get().filter((entry) => entry.item !== item || unfit.has(keyOf(entry)));
  }

  #save(entries) {
    this.saved.set(entries);
    changed();
  }
}

export const rated = new SavedItems("rated");
export const dismissed = new SavedItems("dismissed");

// The part of a question that says whom it is about.
export function person(user, { except } = {}) {
  if (user !== null) return { user };
  const entries = rated.entries().filter(({ item }) => item !== except);
  return { ratings: new Map(entries.map(({ item, rating }) => [item, rating])) };
}

// The same id may name another item in another model. Such entries are kept, but not used.
export async function setAsideUnfit(signal) {
  const check = async (entry) => {
    const found = await orNull(ask("item", { item: entry.item }, signal));
    const fits = found && (found.label ?? null) === entry.label && fitsScale(entry);
    unfit[fits ? "delete" : "add"](keyOf(entry));
  };
  await Promise.all([...rated.saved.get(), ...dismissed.saved.get()].map(check));
}

export function onTaste(listener) {
  listeners.push(listener);
}

export function changed() {
  for (const listener of listeners) listener();
}

// The ends of a continuous scale move a little with each fit.
function fitsScale({ rating, scale }) {
  if (rating === null || !model.predicts) return (scale === null) === !model.predicts;
  const [low, high] = model.scale;
  const isNear = (end, side) => Math.abs(end - model.scale[side]) <= (high - low) / 5;
  return low <= rating && rating <= high && scale.every(isNear);
}

function keyOf({ item, label, scale }) {
  return JSON.stringify([item, label, scale]);
}
