// Draws the figures that the server puts in `data-figure`.

let loading;

function loadPlotly() {
  loading ??= new Promise((onload, onerror) => {
    const script = Object.assign(document.createElement("script"), { onload, onerror });
    script.src = document.body.dataset.plotly;
    document.head.append(script);
  });
  return loading;
}

function openPosts(plot, { points, event }) {
  const height = event.clientY - plot.querySelector(".nsewdrag").getBoundingClientRect().top;
  const value = points[0].yaxis.p2d(height);
  // A click reports every series at that time: take the layer of the bar or the line nearest it.
  const series = points.filter((point) => point.data.meta);
  const bars = series.filter((point) => point.data.type === "bar" && point.y);
  let top = 0;
  const point =
    bars.sort((a, b) => a.curveNumber - b.curveNumber).find((bar) => (top += bar.y) >= value) ??
    bars.at(-1) ??
    series.sort((a, b) => Math.abs(a.y - value) - Math.abs(b.y - value))[0];
  const [since, until] = points.find((point) => point.customdata)?.customdata ?? [];
  const address = new URL(plot.dataset.posts, location);
  for (const [name, given] of Object.entries({ ...point?.data.meta, since, until })) {
    if (given) address.searchParams.set(name, given);
  }
  location.assign(address);
}

export async function draw(plot) {
  await loadPlotly();
  const { data, layout } = JSON.parse(plot.dataset.figure);
  const first = !plot.on;
  // With `uirevision`, a series that the reader has hidden stays hidden.
  Object.assign(layout, { uirevision: true, font: { family: getComputedStyle(plot).fontFamily } });
  await Plotly.react(plot, data, layout, { displayModeBar: false, responsive: true });
  if (first) plot.on("plotly_click", (click) => openPosts(plot, click));
}

export function drawAll() {
  document.querySelectorAll(".plot").forEach(draw);
}
