// Where the visitor is. It lives after the address's #, which Back restores and no server sees.

import { model } from "./api.js";

const listeners = [];

// `user` is null for the visitor's own taste, and `item` is null unless one is open.
export function route() {
  const parts = new URLSearchParams(location.hash.slice(1));
  return {
    user: (model.holds_ratings && parts.get("user")) || null,
    item: parts.get("item") || null,
    pane: parts.get("pane") === "list" ? "list" : null,
  };
}

export function addressOf(changes) {
  const parts = Object.entries({ ...route(), ...changes }).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(parts)}`;
}

export function go(changes) {
  if (addressOf(changes) === addressOf({})) return;
  history.pushState(null, "", addressOf(changes));
  announce();
}

// Calls `listener` whenever that part of the route changes.
export function onRoute(part, listener) {
  listeners.push({ part, listener });
}

export function announce({ always = false } = {}) {
  for (const each of listeners) {
    const value = route()[each.part];
    if (value === each.value && !always) continue;
    each.value = value;
    each.listener(value);
  }
}
