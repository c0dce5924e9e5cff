
// A work queue: one card is current, its samples play in turn, and an answer moves on.

function setUpQueue(queue) {
  const cards = [...queue.querySelectorAll(".card")];
  const isOpen = (card) => !card.classList.contains("done");
  const playing = () => queue.querySelector("[data-audio][aria-current]");
  const deniesProposal = (button) => button.matches(".proposal [data-key=n]"); // The voice still needs a name.
  let current;

  // Two voices take turns, so that they can be compared.
  function samplesOf(card) {
    const lists = [...card.querySelectorAll(".samples")].map((list) => list.querySelectorAll("button"));
    return [0, 1, 2].flatMap((rank) => lists.map((buttons) => buttons[rank])).filter(Boolean);
  }

  function playSample(step) {
    const samples = samplesOf(current);
    const sample = samples[Math.max(0, samples.indexOf(playing()) + step)];
    if (sample) listen(sample);
  }

  function makeCurrent(card) {
    if (current) current.ariaCurrent = null;
    (current = card).ariaCurrent = "true";
  }

  function focusOn(card) {
    makeCurrent(card);
    ((isOpen(card) && card.elements.name) || card).focus({ preventScroll: true });
    card.scrollIntoView({ block: "nearest" });
  }

  function moveTo(card) {
    focusOn(card);
    playSample(0);
  }

  // Answered entries leave the queue, so the next page begins after those that were passed over.
  function nextPage() {
    sessionStorage.playOn = "yes";
    location.search = `skip=${Number(queue.dataset.skip) + cards.filter(isOpen).length}`;
  }

  function moveOn() {
    const next = cards.slice(cards.indexOf(current) + 1).find(isOpen);
    if (next) moveTo(next);
    else if (document.querySelector(".next")) nextPage();
    else if (!isOpen(current)) {
      focusOn(current);
      audio.pause();
    }
  }

  function mark(card, outcome) {
    card.classList.toggle("done", Boolean(outcome));
    card.querySelector(".outcome").hidden = !outcome;
    card.querySelector(".outcome span").textContent = outcome;
    for (const button of card.querySelectorAll("[data-change]")) button.disabled = Boolean(outcome);
  }

  document.querySelector(".next")?.addEventListener("click", (event) => {
    event.preventDefault();
    nextPage();
  });
  queue.addEventListener("focusin", ({ target }) => makeCurrent(target.closest(".card")));
  queue.addEventListener("click", ({ target }) => {
    // With a mouse, listening puts the cursor in the field. On a phone that would raise the keyboard.
    if (target.matches("[data-audio]") && matchMedia("(hover)").matches) focusOn(target.closest(".card"));
    else if (target.closest(".card")) makeCurrent(target.closest(".card"));
  });
  // Naming a voice confirms the samples that were played or, if none was, all that it shows.
  queue.addEventListener("changing", ({ target: card, detail: change }) => {
    if (change.action !== "name_voice") return;
    const shown = [...card.querySelectorAll("[data-span]")];
    const heard = shown.filter((sample) => "heard" in sample.dataset);
    change.spans = (heard.length ? heard : shown).map((sample) => JSON.parse(sample.dataset.span));
  });
  queue.addEventListener("saved", ({ target: card, detail }) => {
    if (deniesProposal(detail.button)) {
      card.querySelector(".proposal").hidden = true;
      say(`Saved: ${detail.says}`, "Undo", undoLatest);
      return focusOn(card);
    }
    mark(card, detail.says);
    if (card === current) moveOn();
  });
  queue.addEventListener("undone", ({ target: card, detail }) => {
    if (deniesProposal(detail.button)) card.querySelector(".proposal").hidden = false;
    mark(card, "");
    focusOn(card);
    card.elements.name?.select();
  });
  audio.addEventListener("timeupdate", () => {
    const button = playing();
    button?.style.setProperty("--played", `${(100 * audio.currentTime) / audio.duration || 0}%`);
    if (button && audio.currentTime >= Math.min(1, audio.duration)) button.parentNode.dataset.heard = "";
  });
  audio.addEventListener("ended", () => current.contains(playing()) && playSample(1));

  document.addEventListener("keydown", (event) => {
    if (event.altKey && !event.ctrlKey && /^Key[IN]$/.test(event.code) && !event.repeat) {
      event.preventDefault();
      current.querySelector(`:not([hidden]) > [data-key=${event.code[3].toLowerCase()}]`)?.click();
    }
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const commands = { ArrowDown: moveOn, ArrowUp: () => moveTo(cards[Math.max(0, cards.indexOf(current) - 1)]) };
    if (isCommand(event)) {
      commands.ArrowRight = () => playSample(1);
      commands.ArrowLeft = () => playSample(-1);
      if (!event.target.matches("button")) {
        commands[" "] = () => (current.contains(playing()) && !audio.ended ? togglePlay() : listen(samplesOf(current)[0]));
      }
    }
    // On a card with a field, a letter is the start of a name and never a command.
    if (!commands[event.key]) return current.elements.name || pressKey(event, current);
    event.preventDefault();
    commands[event.key]();
  });

  (sessionStorage.playOn ? moveTo : focusOn)(cards[0]);
  sessionStorage.removeItem("playOn");
}

if (document.querySelector(".queue .card")) setUpQueue(document.querySelector(".queue"));
