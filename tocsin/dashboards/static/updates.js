// Fetches the view again when the store changes, and swaps in the `data-live` parts that differ.

import { draw, drawAll } from "./charts.js";

const PULSE_MS = 500;
const ANYWAY_MS = 10_000; // Alerts, narratives and source health move without a new post.
const REST = 6; // Times as long as a fetch took, so that an open page never hogs the server.

const main = document.querySelector("main");
const button = document.getElementById("updates");
const partsOf = (root) => new Map([...root.querySelectorAll("[data-live]")].map((part) => [part.id, part]));
const markupOf = (root) => new Map([...partsOf(root)].map(([id, part]) => [id, part.outerHTML]));

let shown = markupOf(main);
let paused = false;

function inUse(part) {
  const selection = getSelection();
  return (
    part.matches(":active, :has(:focus-visible), .plot:hover") ||
    (!selection.isCollapsed && selection.containsNode(part, true)) ||
    (part.hasAttribute("data-top-only") && part.getBoundingClientRect().top < 0)
  );
}

/** Bring the view up to date, and say whether all of it was. Unless forced, spare what is in use. */
export async function refresh({ force = false } = {}) {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  if (response.status >= 500) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const markup = markupOf(fresh);
  main.dataset.updates = fresh.dataset.updates;
  if (markup.size ? String([...markup.keys()]) !== String([...shown.keys()]) : shown.size) {
    main.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
    main.replaceChildren(...fresh.childNodes);
    shown = markup;
    drawAll();
    return true;
  }
  let whole = true;
  for (const [id, part] of partsOf(fresh)) {
    const old = document.getElementById(id);
    if (markup.get(id) === shown.get(id)) continue;
    if (!force && inUse(old)) {
      whole = false;
      continue;
    }
    shown.set(id, markup.get(id));
    if (old.matches(".plot")) {
      Object.assign(old.dataset, part.dataset);
      await draw(old);
    } else {
      old.replaceWith(part);
    }
  }
  return whole;
}

function show(state) {
  button.textContent = button.dataset.state = state;
  button.title = paused ? "Resume updates" : "Pause updates";
}

export async function keepFresh() {
  button.hidden = main.dataset.updates === "off" || main.dataset.updates === "pending";
  button.addEventListener("click", () => show((paused = !paused) ? "Paused" : "Updating"));
  show("Updating");
  let seen, last = performance.now(), took = 0;
  while (main.dataset.updates !== "off") {
    await new Promise((resolve) => setTimeout(resolve, Math.max(PULSE_MS, REST * took)));
    took = 0;
    if (paused || document.hidden) continue;
    try {
      const began = performance.now();
      const pulse = main.dataset.updates === "live" ? await (await fetch("/api/pulse")).text() : seen;
      if (pulse !== seen || began - last > ANYWAY_MS || main.dataset.updates === "pending") {
        seen = (await refresh()) ? pulse : undefined;
        last = performance.now();
      }
      took = performance.now() - began;
      if (!paused) show("Updating");
    } catch {
      show("Cannot reach Tocsin");
      took = 1000;
    }
  }
}
