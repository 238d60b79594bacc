// The server renders every view. These modules draw its charts, keep it fresh and send its forms.

import { drawAll } from "./charts.js";
import "./forms.js";
import { keepFresh } from "./updates.js";

function remember(name, value) {
  const before = document.cookie;
  document.cookie = `tocsin-${name}=${value}; path=/; max-age=31536000; samesite=lax`;
  return document.cookie.split("; ").some((cookie) => !before.split("; ").includes(cookie));
}

document.getElementById("scheme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.scheme ? root.scheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.scheme = dark ? "light" : "dark";
  remember("scheme", root.scheme);
});

// Pointing at a technique's label picks out its words.
for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    for (const mark of document.querySelectorAll("mark.picked")) mark.classList.remove("picked");
    const label = target.closest?.(".chip.technique");
    const marks = label?.closest(".post").querySelectorAll(`mark[data-technique="${label.dataset.technique}"]`);
    for (const mark of marks ?? []) mark.classList.add("picked");
  });
}

// The server writes times in the viewer's zone, which it learns on the first visit.
if (remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone)) {
  location.reload();
} else {
  keepFresh();
  drawAll();
}
