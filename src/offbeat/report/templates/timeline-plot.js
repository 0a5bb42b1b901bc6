// The view as a Plotly figure.
const MOST_BANDS = 150, BAND_OPACITY = 0.6;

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
  const blind = events.filter((at) => diversity[at] > FULL);
  const hover = (some) => ({ hovertemplate: null, hoverinfo: "text", text: some.map((at) => about(at).filter(Boolean).join("<br>")) });
  return [
    {
      name: "Session end", mode: "lines", hoverinfo: "skip", line: { color: "#777", width: 1, dash: "dot" },
      x: ends.flatMap((at) => [position(at) - 0.5, position(at) - 0.5, null]), y: ends.flatMap(() => [0, 1.05, null]),
    },
    { ...curve, ...hover(events) },
    {
      name: "Nothing to compare", mode: "markers", marker: { color: "#777", size: 6, symbol: "circle-open" },
      x: blind.map(position), y: blind.map(() => 0), ...hover(blind),
    },
    {
      name: "Change", mode: "markers", hoverinfo: "skip", marker: { color: colours[0], size: events.length > 300 ? 5 : 9 },
      x: changes.map(position), y: changes.map((at) => (diversity[at] <= FULL ? diversity[at] / FULL : 0)),
    },
  ];
}

/** The contexts in view; if those are too many, equal stretches, each with its commonest recurring context. */
function bands() {
  if (contextOf[to - 1] - contextOf[from] < MOST_BANDS) {
    return span(contextOf[from], contextOf[to - 1] + 1).map((context) => ({
      start: Math.max(contexts.at[context], from), end: Math.min(contexts.at[context + 1], to),
      group: contexts.recurring[context], words: contexts.description[context],
    }));
  }
  const step = Math.ceil((to - from) / MOST_BANDS);
  return span(from, to, step).map((start) => {
    const end = Math.min(start + step, to), counts = Array(user.recurring.length + 1).fill(0);
    for (let at = start; at < end; at++) counts[contexts.recurring[contextOf[at]] + 1]++;
    const group = counts.indexOf(Math.max(...counts)) - 1;
    return { start, end, group, words: `mostly ${user.recurring[group]?.name ?? "contexts that do not come back"}` };
  });
}

function bandTrace(shown) {
  const letters = ({ start, end }) => Math.floor(((end - start) / (to - from)) * (plot.clientWidth - 130) / 6.8);
  return {
    name: "Contexts", type: "bar", orientation: "h", yaxis: "y2", width: 1, showlegend: false,
    y: shown.map(() => 0), base: shown.map(({ start }) => position(start) - 0.5), x: shown.map(({ start, end }) => end - start),
    marker: { color: shown.map(({ group }) => colourOf(group)), opacity: BAND_OPACITY, line: { color: "white", width: shown.length > plot.clientWidth / 12 ? 0 : 1.5 } },
    text: shown.map((band) => (letters(band) > 5 ? plain(band.words, letters(band)) : "")),
    textposition: "inside", insidetextanchor: "start", textangle: 0, constraintext: "none", textfont: { size: 11, color: "#111" },
    hoverinfo: "text", hovertext: shown.map(({ words }) => plain(words, 90)),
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

/** Events stand evenly, whatever the time between them, so a tick gives the time of its event. */
function ticks() {
  const count = narrow() ? 3 : 7;
  if (!user.dated.length) return { tickformat: ",d", nticks: count + 2 };
  const events = [...new Set(span(0, count).map((tick) => from + Math.floor(((tick + 0.5) / count) * (to - from))))].filter((at) => minute[at]);
  const hours = clocked && minute[to - 1] - minute[from] < 30 * MINUTES_A_DAY;
  return {
    ticks: "outside", tickvals: events.map(position),
    ticktext: events.map((at) => dateOf(minute[at]) + (hours ? `<br>${clockOf(minute[at])} UTC` : "")),
  };
}

function layout() {
  const band = 32, curve = 190, rows = 20 * strips.length, inner = band + curve + rows + 20;
  const fixed = { fixedrange: true, showgrid: false, automargin: false };
  return {
    template: { layout: look }, height: inner + 92, hovermode: "closest", barmode: "overlay",
    margin: { l: narrow() ? 84 : 124, r: 6, t: narrow() ? 46 : 34, b: 52, autoexpand: false },
    shapes: [{
      type: "rect", yref: "paper", y0: 0, y1: 1, line: { color: "#22201c", width: 1.5 },
      x0: position(contexts.at[chosen]) - 0.5, x1: position(contexts.at[chosen + 1]) - 0.5,
    }],
    font: { size: narrow() ? 11 : 13 },
    legend: { x: narrow() ? -0.3 : 0, y: 1.01, itemclick: false, itemdoubleclick: false },
    xaxis: { range: [position(from) - 0.5, position(to) - 0.5], anchor: "y3", showgrid: false, automargin: false, tickangle: 0, ...ticks() },
    yaxis: { ...fixed, showgrid: true, range: [-0.04, 1.05], dtick: 0.5, domain: [(rows + 14) / inner, (rows + 14 + curve) / inner] },
    yaxis2: { ...fixed, range: [-0.5, 0.5], tickvals: [0], ticktext: ["context "], domain: [1 - band / inner, 1] },
    yaxis3: {
      ...fixed, range: [strips.length - 0.5, -0.5], domain: [0, rows / inner],
      ticks: "", tickvals: span(0, strips.length), ticktext: strips.map((strip) => `${plain(strip.name, narrow() ? 11 : 15)} `),
    },
  };
}

/** Draw the view, with a point for every `step` events. */
function drawPlot(step) {
  const x = span(from, to, step).map((at) => position(at) + (step - 1) / 2);
  const traces = [...curveTraces(x, step), bandTrace(bands()), ...strips.map((strip, row) => stripTrace(strip, row, step))];
  return Plotly.react(plot, traces, layout(), { displayModeBar: false, doubleClick: false, showTips: false });
}

/** The event under a point of the screen, which may be out of view. */
function eventAt(clientX) {
  const { l, r } = plot.layout.margin, { left, width } = plot.getBoundingClientRect();
  return from + ((clientX - left - l) / (width - l - r)) * (to - from);
}
