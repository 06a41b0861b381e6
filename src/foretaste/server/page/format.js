// Numbers as people write them.

import { model } from "./api.js";

export function plain(number) {
  const digits = Math.abs(number) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
  return number.toLocaleString("en", { ...digits, useGrouping: "min2", signDisplay: "negative" });
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

// The decimals that cut the model's scale into 40 to 400 parts.
export function decimals() {
  const [low, high] = model.scale;
  return Math.min(Math.max(1 - Math.floor(Math.log10((high - low) / 4 || 1)), 0), 8);
}

export function onScale(number) {
  const digits = { minimumFractionDigits: decimals(), maximumFractionDigits: decimals() };
  return number.toLocaleString("en", { ...digits, signDisplay: "negative" });
}

export function percent(share) {
  return share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}
