// Moving the view by mouse, touch and keyboard, and keeping it in the browser's history.
const FEWEST_EVENTS = 8, LEAST_SWIPE = 30, MOST_SLIP = 8;
const usualSize = () => (narrow() ? 40 : 120);
const clamp = (value, least, most) => Math.min(Math.max(Math.round(value), least), most);

/** Draw `size` events from `start` on, or as many as the user has. */
function show(start, size, note = "") {
  size = clamp(size, FEWEST_EVENTS, user.end - user.at);
  from = clamp(start, user.at, user.end - size);
  to = from + size;
  const step = size <= plot.clientWidth ? 1 : Math.ceil((4 * size) / plot.clientWidth);
  Object.assign(element("place"), { max: user.end - user.at - size, value: from - user.at, disabled: size === user.end - user.at });
  element("range").textContent = joined([
    note,
    `Positions ${number(position(from))} to ${number(position(to - 1))}`,
    when(from) && `${when(from)} to ${when(to - 1)}`,
    step > 1 && `each point is the mean of ${number(step)} events`,
  ]);
  listContexts((context) => visit(context, lengthOf(context) + 10));
  return drawPlot(step);
}

function choose(context) {
  chosen = clamp(context, contextOf[user.at], contextOf[user.end - 1]);
  element("day").value = iso(minute[contexts.at[chosen]] || (user.dated[0] ?? 0)).slice(0, 10);
  describeChosen();
}

/** Choose a context, and move the view only if it lacks a part of that. */
function select(context, size = to - from) {
  choose(context);
  const start = contexts.at[chosen], spare = Math.max(size - lengthOf(chosen), 0);
  show(size === to - from && from <= start && start + size - spare <= to ? from : start - spare / 2, size);
}

/** Choose the next context or the one before; if the view has left the chosen one, one in view. */
function stepBy(by) {
  const first = contextOf[from], last = contextOf[to - 1];
  select(first <= chosen && chosen <= last ? chosen + by : by > 0 ? first : last);
}

// The browser's history holds the view, so that Back, Forward and a reload all restore it.
const view = () => ({
  user: users.indexOf(user), name: user.user, from: position(from), size: to - from,
  chosen: position(contexts.at[chosen]), strips: element("strips").value,
});
const amend = () => history.replaceState(view(), "");
const record = () => history.pushState(view(), "");

function restore(state) {
  // The file may have been written anew since.
  user = state && [users[state.user], ...users].find((each) => each?.user === state.name);
  if (!user) [user, state] = [users[0], null];
  const event = (place) => clamp(place - position(0), user.at, user.end - 1);
  element("user").selectedIndex = users.indexOf(user);
  element("strips").value = state?.strips ?? element("strips").value;
  element("jump").hidden = !user.dated.length;
  const [min, max] = [user.dated[0] ?? 0, user.dated.at(-1) ?? 0].map((each) => iso(each).slice(0, 10));
  listRecurring(visitNext);
  choose(contextOf[event(state?.chosen ?? 0)]);
  Object.assign(element("day"), { min, max });
  return show(event(state?.from ?? 0), state?.size ?? usualSize());
}

/** A jump from a table to the plot, which Back undoes. */
function visit(context, size) {
  select(context, size);
  record();
  plot.scrollIntoView();
  plot.focus({ preventScroll: true });
}

function visitNext(group) {
  const own = span(contextOf[user.at], contextOf[user.end - 1] + 1).filter((each) => contexts.recurring[each] === group);
  if (own.length) visit(own.find((each) => each > chosen) ?? own[0], Math.min(to - from, usualSize()));
}

/** Go to the first event of a day; if it has none, to the next, or else to the last. */
function jumpTo(day) {
  const events = minute.subarray(user.at, user.end), place = events.findIndex((each) => each && each >= day);
  const at = user.at + (place < 0 ? events.findLastIndex(Boolean) : place);
  const missed = place < 0 || minute[at] >= day + MINUTES_A_DAY;
  choose(contextOf[at]);
  element("day").valueAsNumber = minute[at] * 60000;
  show(at, Math.min(to - from, usualSize()), missed ? `Nothing on ${dateOf(day)}, so this is ${dateOf(minute[at])}` : "");
  record();
}

const zoom = (factor) => show(from + ((to - from) * (1 - factor)) / 2, (to - from) * factor);
const pan = (share) => show(from + (to - from) * share, to - from);
const MOVES = {
  in: () => zoom(1 / 3), out: () => zoom(3), all: () => show(0, Infinity), earlier: () => pan(-0.8), later: () => pan(0.8),
  previous: () => stepBy(-1), next: () => stepBy(1),
};
const KEYS = {
  "+": MOVES.in, "=": MOVES.in, "-": MOVES.out, PageUp: MOVES.earlier, PageDown: MOVES.later,
  ArrowLeft: MOVES.previous, ArrowRight: MOVES.next, Home: () => select(0), End: () => select(Infinity),
};
for (const [id, move] of Object.entries(MOVES)) element(id).onclick = () => (move(), amend());
plot.onkeydown = (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
  amend();
};

// Plotly lays a cover over the page while a button is down, so the release is heard on the window.
let pressed = null;
plot.addEventListener("pointerdown", (event) => (pressed = event.isPrimary && !event.button ? event : null), true);
addEventListener("pointercancel", () => (pressed = null), true);
addEventListener("pointerup", ({ clientX, clientY, pointerType }) => {
  if (!pressed) return;
  const { clientX: startX, clientY: startY } = pressed, at = eventAt(startX);
  pressed = null;
  if (Math.hypot(clientX - startX, clientY - startY) <= MOST_SLIP && from <= at && at < to) {
    choose(contextOf[Math.floor(at)]);
    pan(0);
  } else if (pointerType === "touch" && !look.dragmode && Math.abs(clientX - startX) >= LEAST_SWIPE) {
    show(from + at - eventAt(clientX), to - from);
  }
  amend();
}, true);

element("user").onchange = ({ target }) => {
  restore({ user: target.selectedIndex, name: users[target.selectedIndex].user });
  record();
};
// These are no form, since a notebook's frame submits none.
element("go").onclick = () => {
  if (element("day").value) jumpTo(element("day").valueAsNumber / 60000);
};
element("day").onkeydown = ({ key }) => {
  if (key === "Enter") element("go").click();
};
element("strips").onchange = () => (pan(0), amend());
element("place").oninput = ({ target }) => show(user.at + target.valueAsNumber, to - from);
element("place").onchange = amend;
element("rest").onclick = () => listItems(MORE_ITEMS);
addEventListener("resize", () => pan(0));
addEventListener("popstate", ({ state }) => restore(state));
restore(history.state).then(() =>
  plot.on("plotly_relayout", ({ "xaxis.range[0]": left, "xaxis.range[1]": right }) => {
    if (left === undefined || right === undefined) return;
    show(left + 0.5 - position(0), right - left);
    amend();
  }),
);
