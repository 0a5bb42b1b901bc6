const axis = {
  gridcolor: "#ece9e3",
  linecolor: "#b9b4aa",
  zeroline: false,
  automargin: true,
  ticklabelstandoff: 6,
};
const look = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: "#22201c" },
  margin: { l: 10, r: 10, t: 16, b: 10 },
  xaxis: axis,
  yaxis: axis,
  hovermode: "closest",
  hoverlabel: { bgcolor: "white", namelength: -1 },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
  // On a touch screen, dragging has to scroll the page.
  dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
};
const drawn = Promise.all(
  [...document.querySelectorAll(".chart")].map((chart) => {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    // A trace may carry another look for a phone.
    if (chart.clientWidth < 600) data.forEach((trace) => Object.assign(trace, trace.meta?.narrow));
    const config = { responsive: true, displayModeBar: false };
    return Plotly.newPlot(chart, data, { template: { layout: look }, ...layout }, config);
  }),
).then(() => document.body.classList.add("drawn"));
