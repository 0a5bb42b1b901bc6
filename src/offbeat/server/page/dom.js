// Building and replacing parts of the page. Text from the service only ever becomes a text node.

export const $ = (id) => document.getElementById(id);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const nameOf = (entry) => entry.title || entry.item;

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** An item's name and tags over a `note`, and then its button or its figures. */
export function itemRow(entry, note, tags, last) {
  const labels = tags.filter(Boolean).map((tag) => element("span", { className: "tag" }, tag));
  const text = element("div", {}, element("b", {}, nameOf(entry)), ...labels, element("p", { className: "note" }, note));
  const row = element("li", {}, text, last);
  row.dataset.item = entry.item;
  return row;
}

/** A button that takes a double click for one: its second half would hit whatever moved there. */
export function button(properties, label, action, ...children) {
  const onclick = (event) => event.detail > 1 || action();
  return element("button", { type: "button", title: label, ariaLabel: label, onclick, ...properties }, ...children);
}

/** Replace the children. Focus stays at the same place among the buttons, or else on `spare`. */
export function refill(parent, children, spare = parent.closest("[tabindex]")) {
  const place = [...parent.querySelectorAll("button")].indexOf(document.activeElement);
  parent.replaceChildren(...children);
  const buttons = parent.querySelectorAll("button");
  if (place >= 0) (buttons[Math.min(place, buttons.length - 1)] ?? spare).focus({ preventScroll: true });
}

/** Fill a <select> with [value, label] pairs, and choose `wanted` if it is among them. */
export function offer(select, choices, wanted) {
  select.replaceChildren(...choices.map(([value, label]) => new Option(label, value, false, value === wanted)));
}

let press = Promise.resolve(), release = () => {};

addEventListener("pointerdown", (event) => {
  release();
  if (event.target.closest("button")) ({ promise: press, resolve: release } = Promise.withResolvers());
}, true);
for (const end of ["pointerup", "pointercancel", "contextmenu"]) {
  addEventListener(end, () => setTimeout(release, 60), true); // after the click that follows
}

/** Waits while a button is pressed. If it moved or were replaced meanwhile, the click would be lost. */
export const unpressed = () => press;
