const axis = {
  gridcolor: "#ece9e3",
  linecolor: "#b9b4aa",
  zeroline: false,
  zerolinecolor: "#b9b4aa",
  automargin: true,
  ticklabelstandoff: 6,
};
const look = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: "#22201c" },
  margin: { l: 10, r: 10, t: 16, b: 10 },
  xaxis: axis,
  yaxis: axis,
  hovermode: "closest",
  hoverlabel: { bgcolor: "white", align: "left" },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
  // On a touch screen, dragging has to scroll the page.
  dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
};
const PRINTED_WIDTH = 676;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function drawChart(chart, width) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  for (const trace of data.filter((each) => each.meta?.sides)) {
    trace.textposition = trace.meta.sides.findLast(([least]) => least <= width)[1];
    trace.textfont = { size: width < 560 ? 10 : 12 };
  }
  const sized = { template: { layout: look }, ...layout, width, height: parseInt(chart.style.height) };
  return Plotly.react(chart, data, sized, { displayModeBar: false });
}

function fitToScreen() {
  for (const hint of all(".more")) {
    const box = hint.nextElementSibling;
    hint.hidden = box.scrollWidth <= box.clientWidth + 1;
  }
  return Promise.all(all(".chart").map((chart) => drawChart(chart, chart.clientWidth)));
}

// The first click puts the best first, the second reverses, and the third restores the order.
function makeSortable(table) {
  const [heads, rows] = [all("thead th", table), all("tbody tr", table)];
  heads.forEach((head, place) => {
    const value = (row) => JSON.parse(row.cells[place].dataset.value);
    const downward = place > 0 && head.dataset.better >= 0;
    const turns = downward ? ["descending", "ascending"] : ["ascending", "descending"];
    head.addEventListener("click", () => {
      const order = turns[turns.indexOf(head.getAttribute("aria-sort")) + 1];
      const sign = order === "ascending" ? 1 : -1;
      const compare = (a, b) => {
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (typeof a === "string" ? a.localeCompare(b) : a - b);
      };
      heads.forEach((each) => each.removeAttribute("aria-sort"));
      if (order) head.setAttribute("aria-sort", order);
      table.tBodies[0].append(...(order ? [...rows].sort((a, b) => compare(value(a), value(b))) : rows));
    });
  });
}

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = all("details:not([open])");
  openedForPrint.forEach((details) => (details.open = true));
  all(".chart").forEach((chart) => drawChart(chart, PRINTED_WIDTH));
});
addEventListener("afterprint", () => {
  openedForPrint.forEach((details) => (details.open = false));
  fitToScreen();
});
addEventListener("resize", () => matchMedia("print").matches || fitToScreen());
all(".sortable").forEach(makeSortable);
fitToScreen().then(() => document.body.classList.add("drawn"));
