// The diversity curve: one point an event, and a dashed line at each change of context.

const LEFT = 30, RIGHT = 6, TOP = 6, BOTTOM = 18, FEWEST_STEPS = 12;

function add(parent, name, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
  shape.textContent = text;
  return parent.appendChild(shape);
}

/** Draw an answer of /contexts, whose last `added` events were added on this page. */
export function drawCurve(svg, { events, start, added } = { events: [] }) {
  const { width, height } = svg.getBoundingClientRect();
  const points = events.filter((event) => event.diversity !== null);
  const first = events[0]?.position ?? 0, last = events.at(-1)?.position ?? 0;
  const top = Math.ceil(Math.max(0.5, ...points.map((event) => event.diversity)) * 10) / 10;
  const step = (width - LEFT - RIGHT) / Math.max(events.length - 1, FEWEST_STEPS);
  const x = (position) => LEFT + (position - first) * step;
  const y = (diversity) => TOP + (1 - diversity / top) * (height - TOP - BOTTOM);
  const before = (position) => Math.max(LEFT, x(position - 0.5));

  svg.replaceChildren();
  if (!width) return; // the page is hidden behind its lock
  if (points.length) {
    const span = { x: before(start), width: x(last) + RIGHT - before(start) };
    add(svg, "rect", { class: "current", ...span, y: TOP, height: y(0) - TOP });
    add(svg, "text", { x: LEFT, y: height - 2 }, `event ${first + 1}`);
    add(svg, "text", { x: Math.max(x(last), LEFT + 90), y: height - 2, "text-anchor": "end" }, "now");
  }
  for (const level of [0, top]) {
    add(svg, "line", { class: "axis", x1: LEFT, x2: width, y1: y(level), y2: y(level) });
    add(svg, "text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, level);
  }
  for (const { position } of events.filter((event) => event.change)) {
    add(svg, "line", { class: "change", x1: before(position), x2: before(position), y1: TOP, y2: y(0) });
  }
  const path = points.map((event) => `${x(event.position)},${y(event.diversity)}`);
  add(svg, "polyline", { class: "diversity", points: path.join(" ") });
  for (const { position, diversity, title, item } of points) {
    const here = position > last - added;
    const dot = { cx: x(position), cy: y(diversity), r: here ? 4 : 2.5, class: here ? "added" : "" };
    add(add(svg, "circle", dot), "title", {}, `${title ?? item}: ${diversity.toFixed(2)}`);
  }
}
