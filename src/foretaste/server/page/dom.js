// Building nodes. Ids, titles and attributes only ever become text nodes.

export const byId = (id) => document.getElementById(id);

// `kind` is a tag and any classes, as in "p.note". Children that are false or null are left out.
export function element(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  if (classes.length) node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

// Replaces a list's lines. The keyboard's focus stays on the same control of the same line.
export function refill(list, lines) {
  const controls = (line) => [...(line?.querySelectorAll("a, button, input") ?? [])];
  const place = [...list.children].findIndex((line) => line.contains(document.activeElement));
  const old = controls(list.children[place]);
  const fromEnd = old.indexOf(document.activeElement) - old.length;
  list.replaceChildren(...lines);
  if (place < 0) return;
  const fresh = controls(lines[place] ?? lines.at(-1));
  (fromEnd === -old.length ? fresh[0] : fresh.at(fromEnd))?.focus({ preventScroll: true });
}
