"use strict";

// Saving edits, undoing them, and the header's account of how much is named.

const POLL_MILLISECONDS = 1500;
const TOAST_MILLISECONDS = 8000;
const toast = document.querySelector(".toast");
const undoable = []; // This page's saved steps, the latest last: { step, form, button }.
let knownNames = [];
let pollTimer, toastTimer;

function say(text, offer, onAccept) {
  toast.textContent = text;
  if (offer) toast.appendChild(element("button", offer)).addEventListener("click", onAccept);
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => { toast.hidden = true; }, TOAST_MILLISECONDS);
}

async function showState() {
  clearTimeout(pollTimer);
  const state = await fetch("/state").then((response) => response.json()).catch(() => null);
  if (!state) return;
  const progress = document.querySelector(".progress");
  const [named, confirmed] = [state.named, state.confirmed].map((share) => 100 * share);
  const bars = progress.querySelectorAll("i");
  [bars[0].style.width, bars[1].style.width] = [`${named}%`, `${confirmed}%`];
  progress.lastChild.textContent = `${Math.floor(named + 1e-6)} % named`;
  progress.title = `${named.toFixed(1)} % of the airtime has a name, and ${confirmed.toFixed(1)} % is confirmed`;
  progress.ariaBusy = state.updating;
  for (const count of document.querySelectorAll("[data-count]")) {
    count.textContent = state.counts[count.dataset.count].toLocaleString("en");
  }
  knownNames = state.names;
  if (state.problem) say(state.problem);
  clearTimeout(pollTimer);
  if (state.updating) pollTimer = setTimeout(showState, POLL_MILLISECONDS);
  else if ("stale" in document.body.dataset) say("There are newer figures.", "Show them", () => location.reload());
}

// The server's answer, once the change is stored. Otherwise the form says why, and stays as it is.
async function send(change, form) {
  if (form.ariaBusy) return null;
  const failure = form.querySelector(".failure");
  form.ariaBusy = "true";
  try {
    const body = JSON.stringify({ ...change, by: localStorage.author ?? "" });
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body };
    const response = await fetch("/edit", request).catch(() => {
      throw new Error("the server does not answer. Is spkarchive review still running?");
    });
    if (!response.ok) throw new Error(await response.text());
    failure.hidden = true;
    showState();
    return await response.json();
  } catch (error) {
    Object.assign(failure, { textContent: `Not saved: ${error.message}`, hidden: false });
    failure.scrollIntoView({ block: "nearest" });
    return null;
  } finally {
    form.ariaBusy = null;
  }
}

function announce(form, type, detail) {
  form.dispatchEvent(new CustomEvent(type, { detail, bubbles: true }));
}

async function undo(entry) {
  const result = entry && (await send({ action: "undo", subject: entry.step }, entry.form));
  if (!result) return;
  undoable.splice(undoable.indexOf(entry), 1);
  say(`Undone: ${result.says}`);
  announce(entry.form, "undone", { ...result, button: entry.button });
}

function undoLatest() {
  return undo(undoable.at(-1));
}

// Whether a key press is meant for the page, and not for the text in a field.
function isCommand({ target }) {
  return !target.matches("input:not([type=radio]), select, audio") || (target.name === "name" && !target.value);
}

// A button holds its change. Listeners to "changing" may add to that, and "saved" follows it.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.matches(".search")) return;
  event.preventDefault();
  if ("undo" in button.dataset) return undo(undoable.findLast((entry) => entry.form === form));
  const change = JSON.parse(button.dataset.change);
  const field = form.elements.name;
  if ("typed" in button.dataset && !(change.name = field.value.trim())) return field.focus();
  if (button.dataset.ask && !confirm(button.dataset.ask)) return;
  announce(form, "changing", change);
  const result = await send(change, form);
  if (!result) return;
  if (result.step) undoable.push({ step: result.step, form, button });
  announce(form, "saved", { ...result, button });
  if ("reloads" in form.dataset) {
    sessionStorage.notice = `${change.action === "undo" ? "Undone" : "Saved"}: ${result.says}`;
    if (form.dataset.then) location.assign(form.dataset.then);
    else location.reload();
  }
});

// A double click, or a key held down, must not also answer what comes next.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("[data-change], [data-undo]")) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.repeat || target.matches(".listing > input"))) event.preventDefault();
  if (key === "z" && (event.ctrlKey || event.metaKey) && isCommand(event)) {
    event.preventDefault();
    if (!event.repeat) undoLatest();
  }
});

// Press the button of `form` whose key this is.
function pressKey(event, form) {
  if (event.target.matches(".field input") || event.repeat) return;
  const buttons = [...form.querySelectorAll("[data-key]")];
  buttons.find((button) => button.dataset.key === event.key.toLowerCase())?.click();
}

const author = document.querySelector(".author");
if (author) {
  author.value = localStorage.author ?? "";
  author.addEventListener("input", () => { localStorage.author = author.value; });
}
if (sessionStorage.notice) say(sessionStorage.notice);
sessionStorage.removeItem("notice");

// The cookie holds the token by now, so an address that is copied from here gives nobody access.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);
showState();
