// Values that outlive the page, in this browser alone.

// `area` is "localStorage" or "sessionStorage". Where the browser refuses it, memory stands in.
export function stored(area, name, initial) {
  const key = `foretaste.${name}`;
  let unsaved;
  return {
    get() {
      try {
        return unsaved ?? JSON.parse(window[area].getItem(key)) ?? initial;
      } catch {
        return initial;
      }
    },
    set(value) {
      try {
        window[area].setItem(key, JSON.stringify(value));
        unsaved = undefined;
      } catch {
        unsaved = value;
      }
    },
  };
}
