// Suggestions under a text box, chosen by mouse, touch or keys.

import { Failure } from "./api.js";
import { element } from "./dom.js";

/** `find(signal)` gives suggestions, each with a `label` and perhaps a `hint`; `choose` gets one. */
export function suggest(input, find, choose) {
  const list = element("ul", { id: `${input.id}-options`, className: "options", role: "listbox", tabIndex: -1 });
  let found = [], active = -1, request;
  input.after(list);
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list" });
  input.setAttribute("aria-controls", list.id);

  function show(suggestions) {
    found = suggestions;
    list.replaceChildren(...found.map((each, at) => element(
      "li",
      { id: `${list.id}-${at}`, role: "option", onclick: () => take(each) },
      element("span", {}, each.label),
      each.hint && element("small", {}, each.hint),
    )));
    list.hidden = !found.length;
    input.ariaExpanded = !list.hidden;
    mark(-1);
  }

  function mark(at) {
    active = at;
    [...list.children].forEach((option, place) => option.ariaSelected = place === at);
    input.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
    list.children[at]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    request?.abort();
    show([]);
  }

  async function open() {
    close(); // those for an earlier text must not be chosen
    const { signal } = request = new AbortController();
    try {
      const suggestions = await find(signal);
      if (!signal.aborted) show(suggestions);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
    }
  }

  /** A choice that leaves more to choose makes `choose` answer true. */
  function take(suggestion) {
    close();
    if (choose(suggestion)) open();
  }

  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step && list.hidden) open();
    else if (step) mark((Math.max(active, step > 0 ? -1 : 0) + step + found.length) % found.length);
    else if (event.key === "Enter" && active >= 0) take(found[active]);
    else return void (["Enter", "Escape"].includes(event.key) && close());
    event.preventDefault();
  });
  list.onmousedown = (event) => event.preventDefault(); // the box keeps the focus
  for (const name of ["input", "click"]) input.addEventListener(name, open);
  input.addEventListener("blur", close);
  close();
}
