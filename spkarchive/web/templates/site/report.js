"use strict";

const PAGE = 100; // rows
const TICK_SECONDS = [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const audio = document.querySelector("audio");

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

// Without case or accents, so that "helene" finds "Hélène".
function folded(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

function play() {
  audio.play().catch(() => {}); // The error event tells of a file that cannot be played.
}

function setUpListing(listing) {
  const body = listing.querySelector("tbody");
  const search = listing.querySelector("input");
  const more = listing.querySelector(".more");
  const rows = [...body.rows, ...body.querySelector("template").content.children];
  const cellsOf = (row) => [...row.cells].map((cell) => cell.textContent);
  let texts, limit = PAGE;

  function show() {
    const words = folded(search?.value ?? "").split(/\s+/).filter(Boolean);
    if (words.length) texts ??= new Map(rows.map((row) => [row, folded(cellsOf(row).join(" "))]));
    const found = rows.filter((row) => words.every((word) => texts.get(row).includes(word)));
    body.replaceChildren(...found.slice(0, limit));
    more.hidden = found.length <= limit;
    listing.querySelector("[role=status]").textContent = more.hidden
      ? (found.length ? "" : "None.")
      : `${limit} of ${found.length.toLocaleString("en")}.`;
  }

  function sortBy(heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    const keyOf = (cell) => cell.dataset.key ?? cell.textContent;
    const keys = new Map(rows.map((row) => [row, keyOf(row.cells[heading.cellIndex])]));
    rows.sort((a, b) => sign * compare(keys.get(a), keys.get(b)));
  }

  search?.addEventListener("input", () => { limit = PAGE; show(); });
  listing.addEventListener("click", ({ target }) => {
    if (target.dataset.audio) {
      Object.assign(audio, { src: target.dataset.audio, hidden: false });
      return play();
    }
    if (target === more) limit += PAGE;
    else if (target.matches("th button")) sortBy(target.parentNode);
    else return;
    show();
  });
  show();
}

function setUpTimeline(timeline) {
  const seconds = Number(timeline.dataset.seconds) || 1;
  const lanes = timeline.querySelector(".lanes");
  const view = lanes.parentNode;
  const playhead = lanes.querySelector(".playhead");
  const labels = timeline.querySelectorAll(".who");
  const share = (time) => `${(100 * time) / seconds}%`;
  const timeAt = ({ clientX }) =>
    Math.max(0, (seconds * (clientX - lanes.getBoundingClientRect().left)) / lanes.offsetWidth);

  function playFrom(time) {
    if (!audio) return;
    audio.currentTime = time;
    play();
  }

  function drawAxis() {
    const step = TICK_SECONDS.find((s) => (s * lanes.offsetWidth) / seconds > 70) ?? 86400;
    const ticks = Array.from({ length: Math.ceil(seconds / step) }, (_, index) => {
      const tick = element("span", clock(index * step));
      tick.style.left = share(index * step);
      return tick;
    });
    lanes.querySelector(".axis").replaceChildren(...ticks);
  }

  const turns = [...lanes.querySelectorAll("svg")].flatMap((lane, index) =>
    [...lane.children].map((bar) => {
      const start = Number(bar.getAttribute("x"));
      const name = element("span", labels[index].textContent.trim());
      name.classList.toggle("suggested", labels[index].querySelector(".suggested") !== null);
      const button = element("button");
      button.append(element("time", clock(start)), name);
      button.style.cssText = lane.style.cssText;
      button.addEventListener("click", () => playFrom(start));
      return { start, end: start + Number(bar.getAttribute("width")), button };
    }),
  );
  for (const { button } of turns.sort((a, b) => a.start - b.start)) {
    document.querySelector(".turns").appendChild(element("li")).append(button);
  }

  function mark(time) {
    playhead.hidden = false;
    playhead.style.left = `min(${share(time)}, 100% - 2px)`;
    document.querySelector(".turns [aria-current]")?.removeAttribute("aria-current");
    const turn = turns.find(({ start, end }) => start <= time + 0.01 && time < end);
    turn?.button.setAttribute("aria-current", "true");
  }

  lanes.addEventListener("click", (event) => playFrom(timeAt(event)));
  lanes.addEventListener("mousemove", (event) => { lanes.title = clock(timeAt(event)); });
  timeline.querySelector("input").addEventListener("input", ({ target }) => {
    const middle = playhead.hidden ? view.scrollLeft + view.clientWidth / 2 : playhead.offsetLeft;
    const place = middle / lanes.offsetWidth;
    // Zoomed right in, a minute fills the view.
    lanes.style.width = `${100 * Math.max(2, seconds / 60) ** (target.value / 100)}%`;
    view.scrollLeft = place * lanes.offsetWidth - view.clientWidth / 2;
  });
  new ResizeObserver(drawAxis).observe(lanes);
  audio?.addEventListener("timeupdate", () => mark(audio.currentTime));

  const start = Number(new URLSearchParams(location.hash.slice(1)).get("t") ?? NaN);
  if (Number.isFinite(start)) {
    if (audio) audio.currentTime = start;
    mark(start);
  }
}

if (audio) {
  const warning = document.querySelector(".player .warning");
  const update = () => { warning.hidden = !audio.error; };
  for (const event of ["error", "loadstart"]) audio.addEventListener(event, update);
  update();
}
document.querySelectorAll(".listing").forEach(setUpListing);
document.querySelectorAll(".timeline").forEach(setUpTimeline);
