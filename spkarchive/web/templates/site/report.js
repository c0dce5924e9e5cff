"use strict";

const PAGE_ROWS = {{ page_rows }};
const PLAIN_LETTERS = {{ plain_letters | tojson }};
const TICK_SECONDS = [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const LIVE = "live" in document.body.dataset;
const audio = document.querySelector("audio");

function element(tag, textContent = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

// The words of a query, folded as `web.listing.folded` folds the rows.
function foldedWords(text) {
  const letters = [...text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase()];
  return letters.map((letter) => PLAIN_LETTERS[letter] ?? letter).join("").split(/\s+/).filter(Boolean);
}

// The page at the present address, as the server renders it now.
async function fetchPage() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Playing

function play() {
  audio.play().catch(() => {}); // The error event tells of a file that cannot be played.
}

function togglePlay() {
  if (audio?.paused) play();
  else audio?.pause();
}

function listen(button) {
  document.querySelector("[data-audio][aria-current]")?.removeAttribute("aria-current");
  button.ariaCurrent = "true";
  audio.src = button.dataset.audio;
  play();
}

function setUpPlayer() {
  const warning = document.querySelector(".player .warning");
  const usualText = warning.textContent;
  async function explain() {
    warning.hidden = !audio.error;
    warning.textContent = usualText;
    if (!(LIVE && audio.error)) return;
    const response = await fetch(audio.src, { headers: { Range: "bytes=0-99" } }).catch(() => null);
    if (!response) warning.textContent = "The server does not answer.";
    else if (!response.ok) warning.textContent = await response.text();
  }
  for (const event of ["error", "loadstart"]) audio.addEventListener(event, explain);
  for (const event of ["play", "pause", "emptied"]) {
    audio.addEventListener(event, () => document.body.classList.toggle("playing", !audio.paused));
  }
  explain();
  document.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("[data-audio]");
    if (!button || detail > 1) return;
    if (button.ariaCurrent && !audio.paused) audio.pause();
    else listen(button);
  });
  const dock = document.querySelector(".dock");
  const makeRoom = () => document.documentElement.style.setProperty("--dock", `${dock.offsetHeight}px`);
  new ResizeObserver(makeRoom).observe(dock);
}

// Lists. The search, the order and the number of rows are in the address, so Back restores them.

function setUpListing(listing) {
  const search = listing.querySelector("input");
  const state = new URLSearchParams(location.search);
  const part = (selector) => listing.querySelector(selector);
  const rows = [...part("tbody").rows, ...part("template").content.children];
  const limit = () => Number(state.get("limit")) || PAGE_ROWS;
  const headings = [...listing.querySelectorAll("th[data-sort]")];
  const column = (sort) => sort?.replace(/^-/, "");
  let latest;

  function showOwnRows() {
    const words = foldedWords(search.value);
    const found = rows.filter((row) => words.every((word) => row.dataset.words.includes(word)));
    const heading = headings.find((th) => th.ariaSort);
    if (heading) {
      const sign = heading.ariaSort === "ascending" ? 1 : -1;
      const { compare } = new Intl.Collator(undefined, { numeric: true });
      const keyOf = (cell) => cell.dataset.key ?? cell.textContent;
      const keys = new Map(found.map((row) => [row, keyOf(row.cells[heading.cellIndex])]));
      found.sort((a, b) => sign * compare(keys.get(a), keys.get(b)));
    }
    part("tbody").replaceChildren(...found.slice(0, limit()));
    return found.length;
  }

  async function showServersRows() {
    const request = (latest = fetchPage());
    const fresh = (await request).querySelector(".listing[data-found]");
    if (request === latest) {
      part("tbody").replaceWith(fresh.querySelector("tbody"));
      listing.dataset.found = fresh.dataset.found;
    }
  }

  async function show(changed) {
    const sort = state.get("sort");
    for (const th of headings) {
      const direction = sort?.startsWith("-") ? "descending" : "ascending";
      th.ariaSort = column(th.dataset.sort) === column(sort) ? direction : null;
    }
    if (!LIVE) listing.dataset.found = showOwnRows();
    else if (changed) await showServersRows();
    const [found, shown] = [Number(listing.dataset.found), part("tbody").rows.length];
    const count = `${shown.toLocaleString("en")} of ${found.toLocaleString("en")}.`;
    part(".more").hidden = found <= shown;
    part("[role=status]").textContent = found > shown ? count : found ? "" : "Nothing matches.";
  }

  function change(values) {
    for (const [key, value] of Object.entries(values)) value ? state.set(key, value) : state.delete(key);
    state.delete("token");
    history.replaceState(null, "", `?${state}`);
    show(true);
  }

  search.value = state.get("q") ?? "";
  search.addEventListener("input", () => change({ q: search.value, limit: 0 }));
  part(".more").addEventListener("click", () => change({ limit: limit() + PAGE_ROWS }));
  for (const th of headings) {
    const first = th.dataset.sort;
    const reverse = first === column(first) ? `-${first}` : column(first);
    th.addEventListener("click", () => change({ sort: state.get("sort") === first ? reverse : first }));
  }
  show(false);
}

// A show's timeline and its list of turns.

// The second in `#t=125`, `#t=2:05` or `#t=0:02:05.5`; NaN if the address has none.
function timeInAddress() {
  const text = new URLSearchParams(location.hash.slice(1)).get("t") || "none";
  return text.split(":").reduce((seconds, part) => 60 * seconds + Number(part), 0);
}

// Scroll `box` alone, and not the page, until `child` is in it, below the `covered` pixels.
function reveal(box, child, covered = 0) {
  const [top, bottom] = [child.offsetTop, child.offsetTop + child.offsetHeight];
  if (top < box.scrollTop + covered || bottom > box.scrollTop + box.clientHeight) {
    box.scrollTop = top - Math.max(covered, (box.clientHeight - child.offsetHeight) / 3);
  }
}

// On a touch screen, :hover stays on whatever was last touched.
function isUnderMouse(box) {
  return matchMedia("(hover)").matches && box.matches(":hover");
}

class Timeline extends EventTarget {
  constructor() {
    super();
    this.time = NaN;
    this.read();
    const followAddress = () => this.seek(timeInAddress());
    addEventListener("hashchange", followAddress);
    audio?.addEventListener("timeupdate", () => this.mark(audio.currentTime));
    followAddress();
  }

  // Build on the page's present timeline, which the review page replaces after an edit.
  read() {
    const box = document.querySelector(".timeline");
    this.seconds = Number(box.dataset.seconds) || 1;
    this.lanes = box.querySelector(".lanes");
    this.view = box;
    this.labels = box.querySelector(".labels");
    this.playhead = box.querySelector(".playhead");
    this.zoom = box.querySelector("input");
    this.list = document.querySelector(".turns");
    const labels = box.querySelectorAll(".labels > [style]");
    this.turns = [...this.lanes.querySelectorAll("svg")]
      .flatMap((lane, index) => [...lane.children].map((bar) => this.turnOf(bar, labels[index])))
      .sort((a, b) => a.start - b.start);
    let speaking = [];
    for (const turn of this.turns) {
      speaking = speaking.filter(({ end }) => end > turn.start + 0.01);
      const others = new Set(speaking.map(({ button }) => button.querySelector(".dot").textContent));
      if (others.size) turn.button.lastChild.prepend(element("small", `over ${[...others].join(", ")}`, "over"));
      speaking.push(turn);
      this.list.appendChild(element("li")).append(turn.button);
    }
    this.lanes.addEventListener("click", (event) => {
      this.choose(this.turns.find(({ bar }) => bar === event.target), this.timeAt(event));
    });
    this.lanes.addEventListener("mousemove", (event) => { this.lanes.title = clock(this.timeAt(event)); });
    this.zoom.addEventListener("input", () => this.applyZoom());
    new ResizeObserver(() => this.drawAxis()).observe(this.lanes);
    new ResizeObserver(() => {
      const current = this.list.querySelector("[aria-current]");
      if (current) reveal(this.list, current);
    }).observe(this.list);
  }

  turnOf(bar, label) {
    const [start, seconds] = ["x", "width"].map((name) => Number(bar.getAttribute(name)));
    const name = element("span", label.querySelector(".who").textContent.trim(), "dot");
    name.classList.toggle("suggested", label.querySelector(".suggested") !== null);
    const button = element("button");
    button.append(element("time", clock(start)), name, element("time", `${Math.round(seconds) || 1} s`));
    button.append(element("span", bar.dataset.words ?? "", "words"));
    button.style.cssText = label.style.cssText;
    const turn = { start, end: start + seconds, button, bar, label };
    button.addEventListener("click", () => this.choose(turn, start));
    return turn;
  }

  timeAt({ clientX }) {
    const share = (clientX - this.lanes.getBoundingClientRect().left) / this.lanes.offsetWidth;
    return Math.max(0, share * this.seconds);
  }

  turnsAt(time) {
    return this.turns.filter(({ start, end }) => start <= time + 0.01 && time + 0.01 < end);
  }

  choose(turn, time) {
    history.replaceState(null, "", `#t=${Number(time.toFixed(2))}`);
    this.seek(time);
    if (audio) play();
    this.dispatchEvent(new CustomEvent("choose", { detail: turn ?? this.turnsAt(time)[0] }));
  }

  seek(time) {
    if (!Number.isFinite(time)) return;
    if (audio) audio.currentTime = time;
    this.mark(time);
  }

  mark(time) {
    this.time = time;
    this.playhead.hidden = false;
    this.playhead.style.left = `min(${(100 * time) / this.seconds}%, 100% - 2px)`;
    const { view, visibleWidth } = this;
    const x = (time / this.seconds) * this.lanes.offsetWidth;
    if (x < view.scrollLeft || x > view.scrollLeft + visibleWidth) view.scrollLeft = x - visibleWidth / 10;
    const current = this.turnsAt(time);
    const begun = current.find(({ button }) => !button.ariaCurrent);
    for (const button of this.list.querySelectorAll("[aria-current]")) button.ariaCurrent = null;
    for (const { button } of current) button.ariaCurrent = "true";
    // A list that moved under the pointer would make a click miss.
    if (begun && !isUnderMouse(this.list)) reveal(this.list, begun.button);
    if (begun && !isUnderMouse(view)) reveal(view, begun.label, this.labels.firstElementChild.offsetHeight);
  }

  get visibleWidth() {
    return this.view.clientWidth - this.labels.offsetWidth;
  }

  applyZoom() {
    const { lanes, view, playhead, visibleWidth } = this;
    const middle = playhead.hidden ? view.scrollLeft + visibleWidth / 2 : playhead.offsetLeft;
    const share = middle / lanes.offsetWidth;
    // Zoomed right in, a minute fills the view.
    lanes.style.setProperty("--zoom", Math.max(2, this.seconds / 60) ** (this.zoom.value / 100));
    view.scrollLeft = share * lanes.offsetWidth - visibleWidth / 2;
  }

  drawAxis() {
    const { lanes, seconds } = this;
    const step = TICK_SECONDS.find((s) => (s * lanes.offsetWidth) / seconds > 70) ?? 86400;
    const ticks = Array.from({ length: Math.ceil(seconds / step) }, (_, index) => {
      const tick = element("span", clock(index * step));
      tick.style.left = `${(100 * index * step) / seconds}%`;
      return tick;
    });
    lanes.querySelector(".axis").replaceChildren(...ticks);
  }
}

if (audio) setUpPlayer();
document.querySelectorAll(".listing[data-found]").forEach(setUpListing);
const timeline = document.querySelector(".timeline") && new Timeline();
