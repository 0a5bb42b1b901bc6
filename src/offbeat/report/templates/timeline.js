const FULL = 254, MOST_BANDS = 150, MOST_ROWS = 40, FEWEST_EVENTS = 8;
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

const { users, contexts, titles, strips, colours, ...packed } = JSON.parse(element("data").textContent);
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
  change[user.at] = 0;
  element("user").add(new Option(`${shorten(user.user ?? "a guest", 40)} (${number(user.end - user.at)})`));
});

const plot = element("plot");
/** The user, and the events in view: `from` up to but not including `to`. */
let user, from, to;
const position = (at) => at - user.at + user.position;
const when = (at) => (minute[at] ? new Date(minute[at] * 60000).toISOString().slice(0, 16).replace("T", " ") : "");
const cause = (context) => [...(contexts.pause[context] ? ["a long pause"] : []), ...(contexts.moved[context] ?? [])].join(", ");
const narrow = () => plot.clientWidth < 600;

/** The mean over each bin of `step` events, as a share of `full`. Larger values are missing. */
function means(value, step, full = FULL) {
  return span(from, to, step).map((start) => {
    let sum = 0, count = 0;
    for (let at = start; at < Math.min(start + step, to); at++) {
      if (value(at) <= full) (sum += value(at)), count++;
    }
    return count ? sum / count / full : null;
  });
}

function curveTraces(x, step) {
  const line = (name, y, color) => ({ name, x, y, mode: "lines", line: { color, width: 1.5 }, hovertemplate: "%{y:.2f}" });
  const curve = line("Diversity", means((at) => diversity[at], step), colours[1]);
  if (step > 1) {
    const share = (flags) => means((at) => flags[at], step, 1);
    const ends = sessionEnd.includes(1) ? [line("Share of session ends", share(sessionEnd), "#999")] : [];
    return [...ends, line("Share of changes", share(change), colours[0]), curve];
  }
  const events = span(from, to), changes = events.filter((at) => change[at]), ends = events.filter((at) => sessionEnd[at]);
  const about = (at) => [`<b>${plain(titles[item[at]])}</b>`, when(at), plain(contexts.description[contextOf[at]]), change[at] && `moved: ${plain(cause(contextOf[at]))}`];
  return [
    {
      name: "Session end", mode: "lines", hoverinfo: "skip", line: { color: "#777", width: 1, dash: "dot" },
      x: ends.flatMap((at) => [position(at) - 0.5, position(at) - 0.5, null]), y: ends.flatMap(() => [0, 1.05, null]),
    },
    { ...curve, hovertemplate: null, hoverinfo: "text", text: events.map((at) => about(at).filter(Boolean).join("<br>")) },
    {
      name: "Change", mode: "markers", hoverinfo: "skip", marker: { color: colours[0], size: events.length > 300 ? 5 : 9 },
      x: changes.map(position), y: changes.map((at) => (diversity[at] <= FULL ? diversity[at] / FULL : 0)),
    },
  ];
}

function bandTrace(shown) {
  const start = (context) => Math.max(contexts.at[context], from);
  const length = (context) => Math.min(contexts.at[context + 1], to) - start(context);
  const letters = (context) => Math.floor((length(context) / (to - from)) * (plot.clientWidth - 130) / 6.8);
  return {
    type: "bar", orientation: "h", yaxis: "y2", width: 1, showlegend: false,
    y: shown.map(() => 0), base: shown.map((context) => position(start(context)) - 0.5), x: shown.map(length),
    marker: { color: shown.map((context) => (context % 2 ? "#f8e1cf" : "#ece9e3")) },
    text: shown.map((context) => (letters(context) > 5 ? plain(contexts.description[context], letters(context)) : "")),
    textposition: "inside", insidetextanchor: "start", textangle: 0, constraintext: "none", textfont: { size: 11 },
    hoverinfo: "text", hovertext: shown.map((context) => plain(contexts.description[context], 90)),
  };
}

const BLUES = [[0, "#e3eef6"], [1, "#0b4a73"]], ORANGES = [[0, "#fbeee3"], [1, "#a84300"]];
const HUES = span(0, 13).map((at) => [at / 12, `hsl(${(at % 12) * 30}, 50%, ${at % 2 ? 70 : 56}%)`]);

function stripTrace(strip, row, step) {
  // A mean of names is nothing, so zoomed out they give way to their diversity.
  const values = element("strips").value === "values" && (strip.shade ?? (step === 1 && strip.hue));
  const z = means(values ? (at) => values[item[at]] : (at) => strip.diversity[at], step);
  const text = (at, bin) =>
    values && step === 1 ? plain(strip.texts[item[at]] ?? "") : `${values ? "rank" : "diversity"} ${z[bin]?.toFixed(2)}`;
  return {
    type: "heatmap", yaxis: "y3", z: [z], zmin: 0, zmax: 1, showscale: false,
    x0: position(from) + (step - 1) / 2, dx: step, y: [row - 0.43, row + 0.43],
    colorscale: !values ? ORANGES : strip.hue ? HUES : BLUES,
    hoverinfo: "text", hoverongaps: false,
    text: [span(from, to, step).map((at, bin) => `${plain(strip.name)}: ${text(at, bin)}`)],
  };
}

function layout() {
  const bands = 26, curve = 190, rows = 20 * strips.length, inner = bands + curve + rows + 20;
  const fixed = { fixedrange: true, showgrid: false, automargin: false };
  return {
    template: { layout: look }, height: inner + 70, hovermode: "closest", barmode: "overlay",
    margin: { l: narrow() ? 84 : 124, r: 6, t: narrow() ? 46 : 34, b: 30, autoexpand: false },
    font: { size: narrow() ? 11 : 13 },
    legend: { x: narrow() ? -0.3 : 0, y: 1.01, itemclick: false, itemdoubleclick: false },
    xaxis: { range: [position(from) - 0.5, position(to) - 0.5], anchor: "y3", showgrid: false, automargin: false, tickformat: ",d", tickangle: 0, nticks: narrow() ? 4 : 10 },
    yaxis: { ...fixed, showgrid: true, range: [-0.04, 1.05], dtick: 0.5, domain: [(rows + 14) / inner, (rows + 14 + curve) / inner] },
    yaxis2: { ...fixed, range: [-0.5, 0.5], tickvals: [0], ticktext: ["context "], domain: [1 - bands / inner, 1] },
    yaxis3: {
      ...fixed, range: [strips.length - 0.5, -0.5], domain: [0, rows / inner],
      ticks: "", tickvals: span(0, strips.length), ticktext: strips.map((strip) => `${plain(strip.name, narrow() ? 12 : 16)} `),
    },
  };
}

function listContexts(shown) {
  const body = element("contexts").querySelector("tbody");
  const add = (parent, tag, textContent) => parent.appendChild(Object.assign(document.createElement(tag), { textContent }));
  body.replaceChildren();
  for (const context of shown.slice(0, MOST_ROWS)) {
    const row = body.insertRow(), start = contexts.at[context], end = contexts.at[context + 1];
    const place = row.insertCell(), words = add(row, "td", contexts.description[context]);
    add(place, "button", number(position(start))).onclick = () => {
      show(start - 5, end - start + 10);
      element("timeline").scrollIntoView();
    };
    add(place, "small", `${number(end - start)} item${end - start === 1 ? "" : "s"}`);
    add(words, "small", [when(start), `from ${titles[item[start]]}`].filter(Boolean).join(" · "));
    add(row, "td", cause(context));
  }
  element("more").textContent = shown.length > MOST_ROWS ? `And ${number(shown.length - MOST_ROWS)} more; zoom in to see them.` : "";
}

/** Draw `size` events from `start` on, or as many as the user has. */
function show(start, size) {
  size = Math.min(Math.max(Math.round(size), FEWEST_EVENTS), user.end - user.at);
  from = Math.min(Math.max(Math.round(start), user.at), user.end - size);
  to = from + size;
  const step = size <= plot.clientWidth ? 1 : Math.ceil((4 * size) / plot.clientWidth);
  const x = span(from, to, step).map((at) => position(at) + (step - 1) / 2);
  const shown = span(contextOf[from], contextOf[to - 1] + 1);
  const bands = shown.length <= MOST_BANDS ? [bandTrace(shown)] : [];
  Object.assign(element("place"), { max: user.end - user.at - size, value: from - user.at, disabled: size === user.end - user.at });
  element("range").textContent = [
    `Positions ${number(position(from))} to ${number(position(to - 1))}`,
    when(from) && `${when(from)} to ${when(to - 1)} UTC`,
    step > 1 && `each point is the mean of ${number(step)} events`,
  ].filter(Boolean).join(" · ");
  listContexts(shown);
  const traces = [...curveTraces(x, step), ...bands, ...strips.map((strip, row) => stripTrace(strip, row, step))];
  return Plotly.react(plot, traces, layout(), { displayModeBar: false, doubleClick: false, showTips: false });
}

function chooseUser() {
  user = users[element("user").selectedIndex];
  return show(user.at, narrow() ? 40 : 120);
}

const zoom = (factor) => show(from + ((to - from) * (1 - factor)) / 2, (to - from) * factor);
element("user").onchange = chooseUser;
element("strips").onchange = () => zoom(1);
element("in").onclick = () => zoom(1 / 3);
element("out").onclick = () => zoom(3);
element("all").onclick = () => show(0, Infinity);
element("earlier").onclick = () => show(from - (to - from) * 0.8, to - from);
element("later").onclick = () => show(from + (to - from) * 0.8, to - from);
element("place").oninput = (event) => show(user.at + event.target.valueAsNumber, to - from);
addEventListener("resize", () => zoom(1));
chooseUser().then(() =>
  plot.on("plotly_relayout", ({ "xaxis.range[0]": left, "xaxis.range[1]": right }) => {
    if (left !== undefined && right !== undefined) show(left + 0.5 - position(0), right - left);
  }),
);
