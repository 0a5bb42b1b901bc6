// The page only asks. What is played here travels as a `history`, and never reaches /events.

import { drawCurve } from "./curve.js";

const EVENTS_DRAWN = 40, ITEMS_FOUND = 5;
const TAGS = { fallback: "best-seller", repeat: "again", new: "new" };
const $ = (id) => document.getElementById(id);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const nameOf = (entry) => entry.title ?? entry.item;

let key = sessionStorage.getItem("key") ?? "", model, basket = [], contexts = { events: [] };

async function ask(path, body) {
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  if (response.status === 401) $("unlock").hidden = false;
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

/** A function that runs `update`, one run at a time, and once more if called meanwhile. */
function refreshing(update, alert = $("error")) {
  let running = false, wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    for (running = true; wanted; ) {
      wanted = false;
      try {
        await update();
        alert.hidden = true;
      } catch (error) {
        alert.hidden = error.status === 401 && !key;
        alert.textContent = error.status ? error.message : "The service does not answer.";
      }
    }
    running = false;
  };
}

function asker() {
  return { user: $("user").value || null, history: basket.map((entry) => entry.item) };
}

function itemRow(entry, note, tag) {
  const row = $("item").content.firstElementChild.cloneNode(true);
  row.dataset.item = entry.item;
  row.querySelector("b").textContent = nameOf(entry);
  row.querySelector(".note").textContent = note;
  Object.assign(row.querySelector(".tag"), { textContent: tag, hidden: !tag });
  const play = row.querySelector("button");
  play.title = play.ariaLabel = `Play ${nameOf(entry)}`;
  play.onclick = () => setBasket([...basket, entry]);
  return row;
}

function setBasket(entries) {
  basket = entries;
  $("basket").replaceChildren(...basket.map((entry, at) => {
    const chip = document.createElement("li"), remove = document.createElement("button");
    remove.textContent = nameOf(entry);
    remove.title = remove.ariaLabel = `Take out ${nameOf(entry)}`;
    remove.onclick = () => setBasket(basket.toSpliced(at, 1));
    chip.append(remove);
    return chip;
  }));
  $("basket").scrollLeft = $("basket").scrollWidth;
  showList();
  showContexts();
}

function spending(adventure) {
  if (model.adventure === null) return "This model has no boosts, so its lists cannot get more adventurous.";
  const bought = `the accuracy budget bought ${model.adventure.toFixed(2)}`;
  return `Adventure ${adventure.toFixed(2)}; ${bought}`;
}

const showList = refreshing(async () => {
  const adventure = $("adventure").valueAsNumber;
  $("spending").textContent = spending(adventure);
  const options = { adventure, where: $("where").value.trim() || null, repeats: $("repeats").checked };
  const { items, context } = await ask("recommend", { ...asker(), ...options, explain: true, experiment: false });
  $("list").replaceChildren(...items.map((entry) => {
    const reason = entry.reason.replace(` (current context: ${context})`, ""); // shown by the curve
    return itemRow(entry, reason, TAGS[entry.source] ?? (entry.lifted ? "offbeat pick" : ""));
  }));
  const lifted = items.filter((entry) => entry.lifted).length;
  $("summary").textContent = !items.length ? "no item is left" : lifted ? count(lifted, "offbeat pick") : "";
}, $("refusal"));

const showContexts = refreshing(async () => {
  const query = asker(), played = query.history.length;
  $("caption").textContent ||= "Learning what a change of context looks like…";
  contexts = await ask("contexts", { ...query, n: EVENTS_DRAWN });
  const { events, description } = contexts;
  const earlier = (events.at(-1)?.position ?? -1) + 1 - played;
  $("standing").textContent = query.user
    ? `${earlier ? count(earlier, "earlier event") : "A new user"}, and ${played} played here.`
    : `A guest, with ${count(played, "item")} in the basket.`;
  $("description").textContent = events.length ? description : "";
  $("caption").textContent = events.length > 1
    ? "Each point shows how unlike the items before it one item is. A dashed line marks a change of context."
    : "Play a few items of one kind, then of another, and watch the curve rise.";
  drawCurve($("curve"), contexts, played);
});

const showFound = refreshing(async () => {
  const items = await ask(`items?${new URLSearchParams({ search: $("search").value, n: ITEMS_FOUND })}`);
  $("found").replaceChildren(...items.map((entry) => itemRow(entry, entry.about)));
  $("none-found").hidden = items.length > 0;
});

const showUsers = refreshing(async () => {
  const users = await ask(`users?${new URLSearchParams({ search: $("user").value })}`);
  $("users").replaceChildren(...users.map((user) => new Option(user, user)));
});

const pickAnyone = refreshing(async () => {
  const users = await ask("users?n=100");
  setUser(users[Math.floor(Math.random() * users.length)] ?? "");
});

function setUser(user) {
  $("user").value = user;
  setBasket([]);
}

const start = refreshing(async () => {
  model = await ask("model");
  $("unlock").hidden = true;
  document.querySelector("main").hidden = false;
  $("overview").textContent = [model.model, count(model.users, "user"), count(model.items, "item")].join(" · ");
  Object.assign($("adventure"), { value: model.adventure ?? 0, disabled: model.adventure === null });
  $("repeats").checked = model.repeats;
  const number = Object.keys(model.attributes).findLast((name) => model.attributes[name] === "number");
  $("where").placeholder = number ? `Filter, as in ${number} > 0` : "Filter by an attribute";
  $("where").hidden = !Object.keys(model.attributes).length;
  setBasket([]);
  showFound();
  showUsers();
});

/** Start with a key, and keep it for this tab's reloads. */
function unlock(given) {
  sessionStorage.setItem("key", key = given);
  start();
}

/** `offbeat serve` prints an address that ends in #key=..., a part that browsers never send. */
function openAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("key");
  if (given) history.replaceState(null, "", location.pathname);
  unlock(given ?? key);
}

$("unlock").onsubmit = (event) => {
  event.preventDefault();
  unlock($("key").value.trim());
};
$("pick").onsubmit = (event) => event.preventDefault();
$("user").oninput = () => {
  showUsers();
  setBasket(basket);
};
$("anyone").onclick = pickAnyone;
$("reset").onclick = () => setUser("");
$("search").oninput = showFound;
$("adventure").oninput = $("where").onchange = $("repeats").onchange = showList;
addEventListener("resize", () => drawCurve($("curve"), contexts, basket.length));
addEventListener("hashchange", openAddress);
openAddress();
