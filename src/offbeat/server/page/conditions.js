// Help with writing a condition: first the names of attributes, and then their values.

import { lookUp } from "./api.js";
import { suggest } from "./suggestions.js";

const SIGNS = { number: " > ", boolean: "", terms: " contains ", category: " = ", text: " = " };
const HINTS = { number: "a number", boolean: "yes or no", terms: "a list", category: "a category", text: "text" };
const KEYWORD = /^(and|or|not|in|between|is|null|like|ilike|true|false|contains)$/i;
const COMPARISON = /^("(?:[^"]|"")+"|[^"=!<>]+?)\s*(?:[=!<>]+|\scontains\s)\s*(?=([^=<>].*|)$)/i;

const testable = (attributes) => Object.keys(attributes).filter((name) => attributes[name] in SIGNS);
const quoted = (text, mark) => mark + text.replaceAll(mark, mark + mark) + mark;
const unquoted = (text, mark) => text.replace(new RegExp(`^${mark}|${mark}$`, "g"), "").replaceAll(mark + mark, mark);
const spelled = (name) => /^[a-z_]\w*$/i.test(name) && !KEYWORD.test(name) ? name : quoted(name, '"');

/** What an empty filter says: a condition that works for these attributes, or some of their names. */
export function invitation(attributes) {
  const names = testable(attributes), numbers = names.filter((name) => attributes[name] === "number");
  const number = numbers.find((name) => /stock/i.test(name)) ?? numbers.at(-1);
  return number ? `Filter, as in ${spelled(number)} > 0` : `Filter by ${names.slice(0, 3).join(", ")}`;
}

/** Where the last of the conditions joined in `text` begins. */
function lastClause(text) {
  const masked = text.replace(/'[^']*'?|"[^"]*"?/g, (part) => "_".repeat(part.length));
  return masked.match(/^(.*(\b(and|or|not)\s|\())?\s*/is)[0].length;
}

/** `attributes()` gives the kinds by name, and `apply` is called once a choice ends a condition. */
export function suggestConditions(input, attributes, apply) {
  suggest(input, async (signal) => {
    const text = input.value.slice(0, input.selectionStart), start = lastClause(text), clause = text.slice(start);
    const kinds = attributes(), names = testable(kinds), comparison = clause.match(COMPARISON);
    const typed = unquoted((comparison?.[1] ?? clause).trim(), '"').toLowerCase();
    if (!comparison) {
      return names.filter((name) => name.toLowerCase().includes(typed)).map((name) => {
        const kind = kinds[name];
        return { label: name, hint: HINTS[kind], start, text: spelled(name) + SIGNS[kind], ends: kind === "boolean" };
      });
    }
    const attribute = names.find((name) => name.toLowerCase() === typed), [before, , value] = comparison;
    if (!attribute || (value && kinds[attribute] === "number")) return [];
    const values = await lookUp("values", { attribute, search: unquoted(value, "'") }, signal);
    return values.map((each) => {
      const text = typeof each === "number" ? String(each) : quoted(each, "'");
      return { label: String(each), start: start + before.length, text, ends: true };
    });
  }, ({ start, text, ends }) => {
    input.setRangeText(text, start, input.selectionStart, "end");
    if (ends) apply();
    return !ends;
  });
}
