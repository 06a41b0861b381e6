// The switch between the visitor and a user of the model, and that user's ratings.

import { Refusal, ask, model } from "./api.js";
import { byId, element } from "./dom.js";
import { counted, plain } from "./format.js";
import { job } from "./job.js";
import { Pages, itemLine } from "./lines.js";
import { go, onRoute, route } from "./route.js";
import { onSearch, searchText } from "./search.js";

const pages = new Pages(byId("theirs"), byId("more-theirs"), 15);

async function load(signal) {
  const [{ user }, text] = [route(), searchText()];
  if (user === null) return;
  const { ratings, count } = await ask("ratings", { user, text, ...pages.wanted }, signal);
  const given = ({ rating }) =>
    rating === null ? model.scale && "not rated" : `rated ${plain(rating)}`;
  pages.show(ratings.map((row) => itemLine(row, element("span.given", {}, given(row)))), count);
  const theirs = counted(count, model.events || !model.scale ? "item" : "rating");
  const whole = `Their ${theirs}${model.scale ? ", the highest first" : ""}`;
  byId("their-count").textContent = text ? `${theirs} of theirs ${count === 1 ? "matches" : "match"}` : whole;
  byId("user").hidden = false;
}

const onFailure = (error) => (byId("user").hidden ||= error instanceof Refusal);
const lookUp = pages.connect(job(byId("user-problem"), load, { onFailure }));

function showMode(user) {
  byId("mode").hidden = !model.holds_ratings;
  byId(user === null ? "as-guest" : "as-user").checked = true;
  byId("guest").hidden = user !== null;
  byId("lookup").hidden = user === null;
  byId("user").hidden = true;
  if (user !== null) byId("user-id").value = user;
  lookUp();
}

const typedUser = () => byId("user-id").value.trim() || model.example_user;

byId("as-guest").onchange = () => go({ user: null });
byId("as-user").onchange = () => go({ user: typedUser() });
byId("lookup").onsubmit = (event) => {
  event.preventDefault();
  go({ user: typedUser() });
};
onRoute("user", showMode);
onSearch(lookUp);
