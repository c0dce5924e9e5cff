
// A show's page: the selected turn, or its whole lane, is given to someone, denied or ignored.

function setUpEditor(form) {
  const { scope, name: field } = form.elements;
  const button = (key) => form.querySelector(`[data-key=${key}]`);
  const laneOf = (turn) => timeline.turns.filter((other) => other.label === turn.label);
  const chosen = () => (scope.value === "lane" ? laneOf(selected) : [selected]);
  let selected;

  function select(turn) {
    for (const old of document.querySelectorAll(".selected")) old.classList.remove("selected");
    selected = turn;
    form.hidden = !turn;
    if (!turn) return;
    for (const { bar, button } of chosen()) for (const part of [bar, button]) part.classList.add("selected");
    const name = turn.button.querySelector(".dot");
    const { textContent, className } = name;
    Object.assign(form.querySelector(".dot"), { textContent, className }).style.cssText = turn.label.style.cssText;
    const [one, all] = form.querySelectorAll("label span");
    one.textContent = `${clock(turn.start)}–${clock(turn.end)}`;
    all.textContent = `all their turns (${laneOf(turn).length})`;
    button("y").disabled = !name.classList.contains("suggested");
    button("n").disabled = !turn.label.dataset.who;
    button("d").href = `${form.dataset.clips}?${new URLSearchParams({ start: turn.start, end: turn.end, who: textContent })}`;
  }

  function step(by) {
    const turn = timeline.turns[timeline.turns.indexOf(selected) + by] ?? selected;
    scope.value = "turn";
    timeline.choose(turn, turn.start);
    turn.button.focus();
  }

  // Show the archive as it is now, with the sound, the zoom and the selection undisturbed.
  async function refresh() {
    const fresh = await fetchPage();
    const zoom = timeline.zoom.value;
    const scrolled = [timeline.view, timeline.list].map((box) => [box.scrollLeft, box.scrollTop]);
    document.querySelector("main").replaceWith(fresh.querySelector("main"));
    timeline.read();
    timeline.zoom.value = zoom;
    timeline.applyZoom();
    [timeline.view, timeline.list].forEach((box, index) => box.scrollTo(...scrolled[index]));
    if (Number.isFinite(timeline.time)) timeline.mark(timeline.time);
    const { start = 0, end } = selected ?? {};
    const { turns } = timeline;
    scope.value = "turn";
    const same = turns.filter((t) => t.start === start && t.end === end);
    select(same.find((t) => t.bar.dataset.span === selected.bar.dataset.span) ?? same[0] ?? turns.find((t) => t.end > start + 0.01) ?? turns.at(-1));
    selected?.button.focus({ preventScroll: true });
  }

  timeline.addEventListener("choose", ({ detail: turn }) => turn && select(turn));
  document.addEventListener("click", ({ target }) => {
    const label = target.closest(".labels > [data-who]");
    if (!label || target.closest("a")) return;
    scope.value = "lane";
    const turn = timeline.turns.find((other) => other.label === label);
    timeline.choose(turn, turn.start);
  });
  form.addEventListener("change", ({ target }) => target.name === "scope" && select(selected));
  form.addEventListener("changing", ({ detail: change }) => {
    change.name ??= selected.label.dataset.who;
    change.spans = chosen().map(({ bar }) => JSON.parse(bar.dataset.span));
  });
  form.addEventListener("saved", ({ detail }) => {
    field.value = "";
    say(`Saved: ${detail.says}`, "Undo", undoLatest);
    refresh();
  });
  form.addEventListener("undone", refresh);

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !selected) return;
    if (event.key === "Escape") return selected.button.focus();
    if (!isCommand(event)) return;
    const commands = { ArrowDown: () => step(1), ArrowUp: () => step(-1) };
    if (!event.target.matches(".editor button")) commands[" "] = togglePlay;
    if (event.target !== field) {
      commands.e = () => field.focus();
      commands.a = () => form.querySelector("[name=scope]:not(:checked)").click();
    }
    const command = commands[event.key] ?? commands[event.key.toLowerCase()];
    if (!command) return pressKey(event, form);
    event.preventDefault();
    command();
  });

  const selectAtPlayhead = () => select(timeline.turnsAt(timeline.time)[0] ?? timeline.turns[0]);
  addEventListener("hashchange", selectAtPlayhead);
  selectAtPlayhead();
}

if (timeline) setUpEditor(document.querySelector(".editor"));
