// An item as a line of a list, and lists that grow on request.

import { element, refill } from "./dom.js";
import { addressOf, go } from "./route.js";

export const MOST_ROWS = 1000; // the server's limit on `n`

export const titleOf = (item) => item.label ?? item.item;

export function itemLink(item, kind = "a.title") {
  const link = element(kind, { href: addressOf({ item: item.item }), dir: "auto" }, titleOf(item));
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ item: item.item });
  };
  return link;
}

export function itemLine(item, ...rest) {
  const line = element("li", {}, itemLink(item), ...rest);
  line.dataset.item = item.item;
  return line;
}

export function crossButton(ariaLabel, onclick) {
  return element("button.quiet.icon", { ariaLabel, title: ariaLabel, onclick }, "×");
}

// Each press of `more` doubles the list, so that thousands of rows are a few presses away.
export class Pages {
  constructor(list, more, first) {
    Object.assign(this, { list, more, first, offset: 0 });
  }

  connect(load) {
    this.more.onclick = () => {
      // Until the first page has come, the lines on show belong to the question before.
      this.offset = this.isCurrent ? this.list.children.length : 0;
      load();
    };
    return () => {
      Object.assign(this, { offset: 0, isCurrent: false });
      return load();
    };
  }

  get wanted() {
    return { offset: this.offset, n: Math.min(Math.max(this.offset, this.first), MOST_ROWS) };
  }

  show(lines, count) {
    if (this.offset) {
      this.list.append(...lines);
      lines[0]?.querySelector("a").focus({ preventScroll: true });
    } else refill(this.list, lines);
    this.isCurrent = true;
    this.more.hidden = this.list.children.length >= count;
  }
}
