
// Names complete as they are typed. Nothing is chosen unasked, so a new name is saved as typed.

const MAX_OPTIONS = 6;

function setUpCompletion(input, number) {
  const list = Object.assign(element("ul", "", "options panel"), { role: "listbox", hidden: true, id: `options-${number}` });
  const { first = [], only } = JSON.parse(input.dataset.options ?? "{}");
  const proposed = () => (input.form.querySelector(".proposal:not([hidden])") ? first : []);
  let active = -1;
  input.after(list);
  input.setAttribute("aria-controls", list.id);

  function show(options) {
    list.replaceChildren(...options.map((text, index) =>
      Object.assign(element("li", text), { role: "option", id: `${list.id}-${index}` })));
    list.hidden = !options.length;
    input.ariaExpanded = !list.hidden;
    highlight(-1);
  }

  function highlight(index) {
    active = index;
    [...list.children].forEach((option, other) => { option.ariaSelected = other === index; });
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
  }

  function take(option) {
    input.value = option.textContent;
    show([]);
  }

  input.addEventListener("input", () => {
    const typed = foldedWords(input.value);
    const parts = (name) => foldedWords(`${name} ${name.replace(/[-'’]/g, " ")}`);
    const fits = (name) => typed.every((word) => parts(name).some((part) => part.startsWith(word)));
    const names = [...new Set(only ?? [...proposed(), ...knownNames])];
    show(typed.length ? names.filter(fits).slice(0, MAX_OPTIONS) : []);
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !input.value && proposed().length && !event.repeat) {
      input.value = first[0]; // A second Enter saves it.
      return event.preventDefault();
    }
    if (list.hidden || event.isComposing) return;
    const count = list.children.length;
    if (event.key === "Enter") return active < 0 ? show([]) : take(list.children[active]);
    if (event.key === "ArrowDown") highlight((active + 1) % count);
    else if (event.key === "ArrowUp") highlight((Math.max(active, 0) + count - 1) % count);
    else if (event.key === "Tab" && !event.shiftKey) take(list.children[Math.max(active, 0)]);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  input.addEventListener("blur", () => show([]));
  list.addEventListener("click", (event) => event.preventDefault());
  list.addEventListener("mousedown", (event) => {
    event.preventDefault(); // The field keeps the focus.
    if (event.target !== list) take(event.target);
  });
}

document.querySelectorAll(".field input").forEach(setUpCompletion);
