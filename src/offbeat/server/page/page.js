// The page only asks. What is added here travels as a `history` and never reaches /events, and its
// lists stay outside any experiment.

import { Failure, ask, key, lookUp } from "./api.js";
import { invitation, suggestConditions } from "./conditions.js";
import { drawCurve } from "./curve.js";
import { $, button, count, element, itemRow, nameOf, offer, refill, unpressed } from "./dom.js";
import { VIEWS, addableRow } from "./lists.js";
import { Panel } from "./panel.js";
import { fillForm, formValues, rulesOf } from "./rules.js";
import { suggest } from "./suggestions.js";

const EVENTS_SHOWN = 40, ITEMS_FOUND = 5, SECONDS_BETWEEN_LOOKS = 2;
/** A null stands for the model's own default, whichever model is in service. */
const FRESH = { user: "", basket: [], type: null, search: "", view: "list", where: "", adventure: null, repeats: null, rules: {} };
const UNTYPED = "target";

let state = { ...FRESH, ...JSON.parse(sessionStorage.getItem("state")) }, model, curve, nextLook;

const who = () => state.user ? `user ${state.user}` : "a guest";
const typeName = (type) => type === UNTYPED ? "play or purchase" : type;
const asker = () => ({ user: state.user || null, history: state.basket.map(({ item, type }) => ({ item, type })) });
const add = ({ item, title }) => change({ basket: [...state.basket, { item, title, type: state.type }] });

const recent = new Panel($("recent"), {
  load: (signal) => state.user ? ask("history", { body: { user: state.user, n: EVENTS_SHOWN }, signal }) : {},
  draw(answer) {
    $("standing").textContent = answer?.total ? `${count(answer.total, "event")}, the newest first` : "";
    if (!answer?.total) {
      const why = state.user ? "This user has no events yet." : "Pick a user to see theirs.";
      return [element("li", { className: "note" }, why)];
    }
    return answer.events.toReversed().map((event) => {
      const day = event.time !== null && new Date(event.time * 1000).toLocaleDateString("en", { dateStyle: "medium", timeZone: "UTC" });
      const facts = [event.type !== UNTYPED && event.type, event.rating !== null && `rated ${event.rating}`, day];
      return itemRow(event, event.about, [], element("p", { className: "note facts" }, facts.filter(Boolean).join(" · ")));
    });
  },
});

const context = new Panel($("caption"), {
  waiting: "Waiting for the service. After a start, it first learns what a change of context looks like…",
  async load(signal) {
    const added = state.basket.length;
    return { ...await ask("contexts", { body: { ...asker(), n: EVENTS_SHOWN }, signal }), added };
  },
  draw(answer) {
    drawCurve($("curve"), curve = answer);
    $("description").textContent = answer?.events.length ? answer.description : "";
    return [answer?.events.length > 1
      ? "Each point shows how unlike the items before it one item is. A dashed line marks a change of context."
      : "Add a few items of one kind, then of another, and watch the curve rise."];
  },
});

const found = new Panel($("found"), {
  load: (signal) => lookUp("items", { search: state.search, n: ITEMS_FOUND }, signal),
  draw: (items) => items?.length
    ? items.map((entry) => addableRow(entry, entry.about, [], add))
    : [element("li", { className: "note" }, "No item matches.")],
});

const recommended = new Panel($("list"), {
  load(signal) {
    const rules = rulesOf(state.rules), meanings = model.event_types;
    const options = { where: state.where || null, repeats: state.repeats, rules: Object.keys(rules).length ? rules : null };
    if (VIEWS[state.view].boosted) options.adventure = state.adventure;
    const wanted = state.basket.filter(({ type }) => ["target", "interest"].includes(meanings[type] ?? "target"));
    const request = VIEWS[state.view].request(asker(), options, wanted.map(({ item }) => item));
    return request ? ask(request[0], { body: request[1], signal }) : null;
  },
  draw(answer) {
    const view = VIEWS[state.view], items = answer ? view.items(answer) : [];
    $("summary").textContent = answer ? view.summary(items) : "";
    $("no-history").hidden = !(view.boosted && items.length && items.every(({ source }) => source === "fallback"));
    return answer ? view.draw(answer, add) : [element("p", { className: "note" }, view.empty)];
  },
});

/** Each panel, with the parts of the state that it shows and the subject that it is about. */
const PANELS = [
  [recent, ["user"], () => state.user],
  [context, ["user", "basket"], () => state.user],
  [found, ["search"], () => ""],
  [recommended, ["user", "basket", "view", "where", "adventure", "repeats", "rules"], () => `${state.view} ${state.user}`],
];

/** The one way in which the page changes. `all` is for a new model, which changes every answer. */
function change(changes, all = false) {
  const changed = Object.keys(changes).filter((name) => JSON.stringify(changes[name]) !== JSON.stringify(state[name]));
  sessionStorage.setItem("state", JSON.stringify(state = { ...state, ...changes }));
  showControls();
  if (all || changed.includes("basket")) showBasket();
  for (const [panel, names, subject] of PANELS) {
    if (all || names.some((name) => changed.includes(name))) panel.show(subject());
  }
}

function showControls() {
  const view = VIEWS[state.view], bought = model.adventure, rules = Object.keys(rulesOf(state.rules)).length;
  $("heading").textContent = view.heading(who());
  $("recent-heading").textContent = state.user ? `Recent items of ${who()}` : "Recent items";
  $("who").classList.toggle("guest", !state.user);
  $("views").elements.view.value = state.view;
  $("boosting").hidden = !view.boosted;
  Object.assign($("adventure"), { value: state.adventure ?? bought ?? 0, disabled: bought === null });
  $("repeats").checked = state.repeats ?? model.repeats;
  $("rule-count").textContent = rules ? `${rules} in force` : "";
  $("as-fitted").hidden = bought === null;
  $("as-fitted").disabled = state.adventure === null;
  $("spending").textContent = bought === null
    ? "This model has no boosts for little-known items, so the slider does nothing."
    : `At ${(state.adventure ?? bought).toFixed(2)}. The slider lifts items that few people are shown; an offbeat pick is `
      + `one that the list would lack at 0. The model's own setting, ${bought.toFixed(2)}, spends its budget: it gives `
      + `up about ${+(model.accuracy_budget * 100).toFixed(2)}% of accuracy to show more of the catalogue.`;
}

function showBasket() {
  refill($("basket"), state.basket.map((entry, at) => {
    const remove = () => change({ basket: state.basket.toSpliced(at, 1) });
    const type = entry.type && element("i", {}, `${typeName(entry.type)}: `);
    return element("li", {}, button({}, `Take out ${nameOf(entry)}`, remove, type, nameOf(entry)));
  }), $("who"));
  $("basket").scrollLeft = $("basket").scrollWidth;
}

/** Put the state into the boxes that people type in. */
function fillBoxes() {
  for (const name of ["user", "search", "where"]) $(name).value = state[name];
}

/** Describe a model. If it is another, or `afresh`, drop the choices that it lacks and ask again. */
function adopt({ items, ...overview }, afresh) {
  const written = new Date(overview.model_time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  $("overview").textContent = [overview.model, count(overview.users, "user"), count(items, "item"), `file of ${written}`].join(" · ");
  if (!afresh && JSON.stringify(overview) === JSON.stringify(model)) return;
  const { attributes, event_types: meanings, usual_type: usual } = model = overview;
  $("where").placeholder = invitation(attributes);
  $("filter").hidden = !Object.keys(attributes).length;
  const names = Object.keys(meanings);
  // Each meaning is a type too, and is needed only where the log has no word of its own for it.
  const isSpare = (type) => names.some((other) => other !== type && meanings[other] === type);
  const types = names.filter((type) => type !== usual && meanings[type] !== "ignore" && !isSpare(type));
  offer($("type"), [["", typeName(usual)], ...types.map((type) => [type, type])], state.type);
  fillForm(attributes, state.rules);
  const basket = state.basket.filter(({ type }) => !type || type in meanings);
  if ($("filter").hidden) $("where").value = "";
  const where = $("filter").hidden ? "" : state.where;
  change({ basket, where, type: $("type").value || null, rules: formValues() }, true);
}

/** Follow the service: its model, its key, and whether it answers at all. */
async function look() {
  nextLook?.abort();
  const { signal } = nextLook = new AbortController();
  let overview, failure;
  try {
    overview = await ask("model", { signal });
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    failure = error;
  }
  await unpressed();
  if (signal.aborted) return;
  const locked = failure?.status === 401, wasDown = !$("error").hidden || document.querySelector("main").hidden;
  $("error").hidden = !failure || locked;
  $("error").textContent = failure ? `${failure.message} The page keeps trying.` : "";
  $("unlock").hidden = !locked;
  $("wrong-key").hidden = !(locked && key.get());
  document.querySelector("main").hidden = locked || !(overview ?? model);
  if (locked) return;
  if (overview) {
    adopt(overview, wasDown);
    for (const [panel] of PANELS) panel.retry();
  }
  setTimeout(() => signal.aborted || look(), SECONDS_BETWEEN_LOOKS * 1000);
}

/** `offbeat serve` prints an address that ends in #key=..., a part that browsers never send. */
function openAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("key");
  if (given) {
    history.replaceState(null, "", location.pathname);
    key.set(given);
  }
  look();
}

async function pickAnyone() {
  try {
    const users = await lookUp("users", { random: true });
    $("user").value = users.find((user) => user !== state.user) ?? state.user;
    change({ user: $("user").value, basket: [] });
  } catch {
    look(); // which says why
  }
}

const applyFilter = () => change({ where: $("where").value.trim() });
const applyRules = () => change({ rules: formValues() });

for (const form of document.forms) form.addEventListener("submit", (event) => event.preventDefault());
$("unlock").onsubmit = () => {
  key.set($("key").value);
  look();
};
$("key").oninput = () => $("wrong-key").hidden = true;
$("user").oninput = () => change({ user: $("user").value.trim() });
$("anyone").onclick = pickAnyone;
$("reset").onclick = () => {
  fillForm(model.attributes, {});
  $("type").value = "";
  change({ ...FRESH, rules: formValues() });
  fillBoxes();
};
$("type").onchange = () => change({ type: $("type").value || null });
$("search").oninput = () => change({ search: $("search").value });
$("views").onchange = (event) => change({ view: event.target.value });
$("adventure").oninput = () => change({ adventure: $("adventure").valueAsNumber });
$("as-fitted").onclick = () => {
  $("adventure").focus();
  change({ adventure: null });
};
$("repeats").onchange = () => change({ repeats: $("repeats").checked });
$("filter").onsubmit = $("where").onblur = applyFilter;
$("where").oninput = () => $("where").value.trim() || applyFilter();
$("rules").onchange = $("promote").onblur = applyRules;

suggest($("user"), async (signal) => {
  const users = await lookUp("users", { search: $("user").value }, signal);
  return users.map((label) => ({ label }));
}, ({ label }) => change({ user: $("user").value = label }));
suggestConditions($("where"), () => model.attributes, applyFilter);
suggestConditions($("promote"), () => model.attributes, applyRules);
addEventListener("resize", () => drawCurve($("curve"), curve));
addEventListener("hashchange", openAddress);
fillBoxes();
$("rules").closest("details").open = Object.keys(rulesOf(state.rules)).length > 0;
openAddress();
