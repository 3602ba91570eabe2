// Label by keyboard: a digit picks an option, or with many options, type to narrow them and press Enter.
const filter = document.querySelector("#filter");
const options = [...document.querySelectorAll(".options button")];

if (filter) {
  filter.addEventListener("input", () => {
    const wanted = filter.value.toLowerCase().replaceAll("_", " ");
    for (const option of options) {
      option.hidden = !option.textContent.toLowerCase().replaceAll("_", " ").includes(wanted);
    }
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const shown = options.filter((option) => !option.hidden);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    (shown[shown.indexOf(document.activeElement) + step] ?? filter)?.focus();
  } else if (event.key === "Escape") {
    document.querySelector("#skip").click();
  } else if (event.key === "Enter" && event.target === filter) {
    shown.length === 1 ? shown[0].click() : shown[0]?.focus();
  } else if (!filter) {
    options.find((option) => option.dataset.key === event.key)?.click();
  }
});
