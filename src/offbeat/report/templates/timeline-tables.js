// The view in words: the recurring contexts, the contexts in view, and the chosen one's items.
const MOST_ROWS = 40, FIRST_ITEMS = 12, MORE_ITEMS = 200, MOST_VALUES = 4;
const add = (parent, tag, textContent = "", more = {}) => parent.appendChild(Object.assign(document.createElement(tag), { textContent, ...more }));
const addLink = (parent, text, onclick) => add(parent, "button", text, { className: "link", onclick });

function addSwatch(parent, group) {
  Object.assign(add(parent, "span", "", { className: "swatch" }).style, { background: colourOf(group), opacity: BAND_OPACITY });
}

function emptied(id) {
  const body = element(id).querySelector("tbody");
  body.replaceChildren();
  return body;
}

function listRecurring(onChoice) {
  const body = emptied("recurring");
  element("recurring").hidden = !user.recurring.length;
  user.recurring.forEach((each, group) => {
    const row = body.insertRow(), name = add(row.insertCell(), "span");
    addSwatch(name, group);
    addLink(name, each.name, () => onChoice(group));
    add(add(row, "td", each.share < 0.005 ? "<1%" : `${Math.round(100 * each.share)}%`), "small", counted(each.contexts, "time"));
    add(row, "td", each.when ?? "");
  });
  element("recurring").querySelector("th:last-child").hidden = !user.dated.length;
}

function listContexts(onChoice) {
  const body = emptied("contexts"), first = contextOf[from], count = contextOf[to - 1] + 1 - first;
  for (const context of span(first, first + Math.min(count, MOST_ROWS))) {
    const row = body.insertRow(), start = contexts.at[context], place = row.insertCell(), words = row.insertCell();
    row.ariaCurrent = context === chosen ? "true" : null;
    addLink(place, number(position(start)), () => onChoice(context));
    add(place, "small", counted(lengthOf(context), "item"));
    addSwatch(words, contexts.recurring[context]);
    words.append(contexts.description[context]);
    add(words, "small", joined([when(start), `from ${titles[item[start]]}`]));
    add(row, "td", cause(context));
  }
  element("more").textContent = count > MOST_ROWS ? `And ${number(count - MOST_ROWS)} more; zoom in to see them.` : "";
}

function describeChosen() {
  const group = contexts.recurring[chosen], name = element("name");
  name.replaceChildren();
  addSwatch(name, group);
  name.append(contexts.description[chosen]);
  element("about").textContent = joined([
    counted(lengthOf(chosen), "item"), when(contexts.at[chosen]), group >= 0 && `comes back as: ${user.recurring[group].name}`,
  ]);
  element("previous").ariaDisabled = chosen === contextOf[user.at];
  element("next").ariaDisabled = chosen === contextOf[user.end - 1];
  emptied("tracks");
  listItems(FIRST_ITEMS);
}

/** Add so many of the chosen context's items to those that are listed. */
function listItems(count) {
  const body = element("tracks").tBodies[0], start = contexts.at[chosen] + body.rows.length, end = contexts.at[chosen + 1];
  const stop = Math.min(start + count, end);
  for (const at of span(start, stop)) {
    const row = body.insertRow(), known = strips.filter((strip) => strip.texts?.[item[at]]);
    add(row, "td", minute[at] && clocked ? clockOf(minute[at]) : number(position(at)));
    const values = known.slice(0, MOST_VALUES).map((strip) => `${strip.name}: ${shorten(strip.texts[item[at]], 80)}`);
    add(add(row, "td", titles[item[at]]), "small", joined(values));
  }
  element("rest").textContent = `Show ${number(Math.min(end - stop, MORE_ITEMS))} more`;
  element("rest").parentNode.hidden = stop === end;
}
