// The form that asks for the server's token.

import { token } from "./api.js";
import { byId } from "./dom.js";

const WRONG = "That is not the token.";

export function askForToken() {
  if (token.get()) byId("token-problem").textContent = WRONG;
  token.set("");
  byId("item").close();
  show({ locked: true });
  byId("token").select();
  byId("token").focus();
}

export function unlock() {
  byId("token").value = "";
  show({ locked: false });
}

export function onToken(start) {
  byId("unlock").onsubmit = (event) => {
    event.preventDefault();
    const text = byId("token").value.trim();
    const fitsHeader = /^[!-~]+$/.test(text);
    const hint = `${WRONG} A token has no spaces, accents or curly quotes.`;
    byId("token-problem").textContent = fitsHeader ? "" : hint;
    if (!fitsHeader) return;
    token.set(text);
    start();
  };
  byId("lock").onclick = () => {
    token.set("");
    location.reload();
  };
}

function show({ locked }) {
  byId("unlock").hidden = !locked;
  byId("lock").hidden = !token.get();
  document.querySelector("main").hidden = locked;
}
