// The filter bar, verdicts, corrections and the paste box.

import { refresh } from "./updates.js";

const dialog = document.getElementById("correction");

/** Send JSON. Return the response, or show the server's sentence in the form and return nothing. */
async function send(form, method, address, body) {
  const problem = form.querySelector(".problem");
  problem.textContent = "";
  form.ariaBusy = "true";
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(address, { method, headers, body: JSON.stringify(body) });
    if (response.ok) return response;
    problem.textContent = (await response.json()).detail;
  } catch {
    problem.textContent = "Tocsin cannot be reached. Check that it is running, and try again.";
  } finally {
    form.ariaBusy = null;
  }
}

const submitters = {
  filters(form) {
    const given = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    for (const date of form.querySelectorAll(".dates:not([hidden]) input")) {
      // An end that was not touched keeps its seconds.
      const time = date.value === date.defaultValue ? date.dataset.time : date.value;
      if (time) given.set(date.dataset.name, new Date(time).toISOString());
    }
    location.search = given;
  },

  async verdict(form, button) {
    const { reason } = form.elements;
    reason.required = button.value === "dismissed";
    const valid = reason.reportValidity();
    reason.required = false;
    if (valid && (await send(form, "PUT", form.action, { status: button.value, reason: reason.value }))) {
      form.reset();
      await refresh({ force: true });
    }
  },

  async labels(form, button) {
    const given = new FormData(form);
    const body = { ...Object.fromEntries(given), techniques: given.getAll("techniques"), themes: given.getAll("themes") };
    const removing = button.value === "remove";
    if (await send(form, removing ? "DELETE" : "PUT", "/api/corrections", removing ? { key: body.key } : body)) {
      dialog.close();
      await refresh({ force: true });
      const buttons = [...document.querySelectorAll("[data-correct]")];
      buttons.find((one) => JSON.parse(one.dataset.correct).key === body.key)?.focus();
    }
  },

  async paste(form) {
    const response = await send(form, "POST", form.action, { text: form.elements.text.value });
    document.getElementById("reading").innerHTML = response ? await response.text() : "";
  },
};

document.addEventListener("submit", (event) => {
  if (event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  submitters[event.target.id](event.target, event.submitter);
});

// Arrow keys change a closed menu at each press, so from the keyboard only Enter applies it.
let byKeyboard = false;
document.addEventListener("pointerdown", () => (byKeyboard = false));
document.addEventListener("keydown", ({ key }) => (byKeyboard = key !== "Enter"));

document.addEventListener("change", ({ target }) => {
  if (target.form?.id !== "filters") return;
  if (target.id === "preset") target.form.querySelector(".dates").hidden = target.value !== "";
  const chosen = target.matches("select") && !byKeyboard && !(target.id === "preset" && !target.value);
  if (chosen || target.type === "checkbox") target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  if (target.id === "show-filters") target.ariaExpanded = String(target.ariaExpanded === "false");
  if (!target.dataset.correct) return;
  const labels = JSON.parse(target.dataset.correct);
  for (const input of dialog.querySelectorAll("input")) {
    if (input.name === "key") input.value = labels.key;
    else input.checked = labels[input.name].includes(input.value);
  }
  dialog.querySelector("blockquote").textContent = target.closest(".post").querySelector(".text").textContent;
  dialog.querySelector(".problem").textContent = "";
  dialog.querySelector("[value=remove]").hidden = !labels.corrected;
  dialog.showModal();
});

for (const date of document.querySelectorAll("[data-time]")) {
  const time = new Date(date.dataset.time);
  date.defaultValue = new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
