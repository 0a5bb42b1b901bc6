// The page's events, the view on them, and their words.
const FULL = 254, MINUTES_A_DAY = 1440;
const element = (id) => document.getElementById(id);
function bytes(text) {
  const letters = atob(text), values = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) values[at] = letters.charCodeAt(at);
  return values;
}
const integers = (text) => new Int32Array(bytes(text).buffer);
const span = (from, to, step = 1) => Array.from({ length: Math.ceil((to - from) / step) }, (_, at) => from + at * step);
const number = (value) => value.toLocaleString("en");
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
// Plotly obeys tags in any text.
const plain = (text, most = 60) => shorten(text, most).replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

const { users, contexts, recurring, titles, strips, colours, ...packed } = JSON.parse(element("data").textContent);
const item = integers(packed.item), minute = integers(packed.minute);
const sessionEnd = bytes(packed.sessionEnd), diversity = bytes(packed.diversity);
for (const strip of strips) {
  for (const key of ["diversity", "shade", "hue"]) strip[key] &&= bytes(strip[key]);
}
const contextOf = new Int32Array(item.length), change = new Uint8Array(item.length);
contexts.at.push(item.length);
contexts.description.forEach((_, context) => {
  contextOf.fill(context, contexts.at[context], contexts.at[context + 1]);
  change[contexts.at[context]] = 1;
});
users.forEach((user, index) => {
  user.end = users[index + 1]?.at ?? item.length;
  user.recurring = recurring[index];
  user.dated = minute.subarray(user.at, user.end).filter(Boolean);
  change[user.at] = 0;
  element("user").add(new Option(`${shorten(user.user ?? "a guest", 40)} (${number(user.end - user.at)})`));
});

const plot = element("plot");
/** The user, the chosen context, and the events in view: `from` up to but not including `to`. */
let user, chosen, from, to;
const position = (at) => at - user.at + user.position;
const iso = (minutes) => new Date(minutes * 60000).toISOString();
const dates = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });
const dateOf = (minutes) => dates.format(minutes * 60000);
const clockOf = (minutes) => iso(minutes).slice(-13, -8);
/** A log of dates alone has no times of day to show. */
const clocked = minute.some((each) => each % MINUTES_A_DAY);
const when = (at) => (minute[at] ? dateOf(minute[at]) + (clocked ? `, ${clockOf(minute[at])} UTC` : "") : "");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const joined = (parts) => parts.filter(Boolean).join(" · ");
const lengthOf = (context) => contexts.at[context + 1] - contexts.at[context];
// The report's fifth colour is too like its first to tell bands apart.
const colourOf = (group) => [...colours.slice(0, 4), "#e6cf00"][group] ?? "#b9b4aa";
const cause = (context) => [...(contexts.pause[context] ? ["a long pause"] : []), ...(contexts.moved[context] ?? [])].join(", ");
const narrow = () => plot.clientWidth < 600;
