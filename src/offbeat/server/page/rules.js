// The form of rules: one of each kind.

import { $, offer } from "./dom.js";

const fields = $("rules").elements;

/** What the form holds, by the names of its fields. */
export function formValues() {
  return Object.fromEntries([...fields].map((field) => [field.name, field.value]));
}

/** Offer the attributes that suit each rule, and put back `values` where they still fit. */
export function fillForm(attributes, values) {
  for (const field of fields) {
    if (!field.dataset.kinds) {
      field.value = values[field.name] ?? field.defaultValue;
      continue;
    }
    const names = Object.keys(attributes).filter((name) => field.dataset.kinds.includes(attributes[name]));
    offer(field, [["", "choose…"], ...names.map((name) => [name, name])], values[field.name]);
    field.closest("p").hidden = !names.length;
  }
  fields.promote.closest("p").hidden = !Object.keys(attributes).length;
}

/** The `rules` of a request; only those that are filled in. */
export function rulesOf(values) {
  const rules = {};
  for (const name of ["at_most", "spacing", "promote"]) {
    const [subject, number] = [values[name]?.trim(), values[`${name}_count`]];
    if (subject && number) rules[name] = { [subject]: Number(number) };
  }
  if (values.most_repeats) rules.most_repeats = Number(values.most_repeats);
  if (values.value) rules.value = values.value;
  return rules;
}
