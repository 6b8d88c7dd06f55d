"use strict";
const pages = [...document.querySelectorAll("article")];
const clusterChoice = document.getElementById("cluster");
const periodChoice = document.getElementById("period");

const axis = {
  gridcolor: "#e6eaef",
  zerolinecolor: "#9aa4b0",
  ticklabelstandoff: 4,
  title: { standoff: 8, font: { size: 12, color: "#55616f" } },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1d2733" },
    // Fixed, since margins that follow the ticks and ticks that follow the margins may never settle.
    margin: { l: 62, r: 24, t: 10, b: 48 },
    legend: { orientation: "h", traceorder: "normal", x: 0, y: 1.01, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    xaxis: { ...axis, tickangle: 0 },
    yaxis: { ...axis, hoverformat: ",.4~r" },
  },
};
const config = { displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]] };

function draw() {
  for (const plot of document.querySelectorAll("article:not([hidden]) .plot")) {
    const width = plot.clientWidth;
    if (width >= 100 && plot.layout?.width !== width) {
      const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
      const margin = layout.xaxis.type === "date" ? { b: 64 } : {};
      // On a touch screen, dragging must scroll the page.
      const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
      Plotly.newPlot(plot, data, { ...layout, template, width, dragmode, margin }, config);
    }
  }
}

function offer(select, names) {
  select.replaceChildren(...[...new Set(names)].map((name) => new Option(name, name)));
  select.parentElement.hidden = select.length < 2;
}

function show(event) {
  const ofCluster = pages.filter((page) => page.dataset.cluster === clusterChoice.value);
  if (event?.target !== periodChoice) offer(periodChoice, ofCluster.map((page) => page.dataset.period));
  for (const page of pages) page.hidden = page !== ofCluster[periodChoice.selectedIndex];
  draw();
}

function setPrinting(isPrinting) {
  document.body.classList.toggle("printing", isPrinting);
  draw();
}

offer(clusterChoice, pages.map((page) => page.dataset.cluster));
clusterChoice.form.hidden = false;
clusterChoice.form.addEventListener("change", show);
addEventListener("resize", draw);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
show();
