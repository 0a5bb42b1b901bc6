// The three views of what is recommended. Each asks one route, and says what its answer means.

import { button, count, element, itemRow, nameOf } from "./dom.js";

const TAGS = { fallback: "best-seller", repeat: "again", new: "new", promoted: "promoted" };
const SHELF_LENGTH = 5;

/** A row with a button that hands its entry to `add`. */
export function addableRow(entry, note, tags, add) {
  return itemRow(entry, note, tags, button({ className: "add" }, `Add ${nameOf(entry)}`, () => add(entry)));
}

function ranked(items, add, context) {
  return element("ol", { className: "items ranked" }, ...items.map((entry) => {
    const reason = entry.reason?.replace(context ? ` (current context: ${context})` : "", ""); // the curve shows it
    return addableRow(entry, reason, [TAGS[entry.source], entry.lifted && "offbeat pick"], add);
  }));
}

function summaryOf(items) {
  const lifted = items.filter((entry) => entry.lifted).length;
  return !items.length ? "no item is left" : lifted ? count(lifted, "offbeat pick") : "";
}

function shelf({ title, current, share, when, items }, add) {
  const about = [current && "now", share && `${Math.round(share * 100) || "under 1"}% of the history`, when];
  const heading = element("h3", {}, title, element("span", {}, about.filter(Boolean).join(" · ")));
  return element("section", { className: "shelf" }, heading, ranked(items, add));
}

/**
 * `request(asker, options, wantedItems)` gives a path and a body, or nothing if there is nothing to ask.
 * `boosted` says whether the slider applies.
 */
export const VIEWS = {
  list: {
    boosted: true,
    heading: (who) => `Recommended for ${who}`,
    request: (asker, options) => ["recommend", { ...asker, ...options, explain: true, experiment: false }],
    items: (answer) => answer.items,
    draw: (answer, add) => [ranked(answer.items, add, answer.context)],
    summary: summaryOf,
  },
  shelves: {
    boosted: true,
    heading: (who) => `Shelves for ${who}`,
    request(asker, options) {
      const time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
      return ["shelves", { ...asker, ...options, n: SHELF_LENGTH, time_zone, explain: true }];
    },
    items: (answer) => answer.shelves.flatMap((each) => each.items),
    draw: (answer, add) => answer.shelves.map((each) => shelf(each, add)),
    summary: summaryOf,
  },
  together: {
    boosted: false,
    heading: (who) => `Goes with the basket of ${who}`,
    request({ user, history }, options, items) {
      const others = history.filter(({ item }) => !items.includes(item)); // such as dislikes
      return items.length && ["together", { items, user, history: others, ...options }];
    },
    items: (answer) => answer.items,
    draw: (answer, add) => [ranked(answer.items, add)],
    summary: summaryOf,
    empty: "Add an item, and see what people take together with it.",
  },
};
