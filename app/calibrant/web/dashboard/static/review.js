// Label by keyboard: a key picks an option, or with many options, type to narrow them and press Enter.
const form = document.querySelector("#task");
const filter = document.querySelector("#filter");
const options = [...form.querySelectorAll("button")];
// Nobody reads a ticket sooner than this, so an earlier press was meant for the one before.
const READING_MS = 400;

// Back then leads to this very answer, and not to whichever is next by then.
history.replaceState(null, "", form.action);
addEventListener("pageshow", (event) => event.persisted && location.reload());
setTimeout(() => (form.ariaBusy = "false"), READING_MS);

form.addEventListener("submit", (event) => {
  if (form.ariaBusy === "true") event.preventDefault();
  form.ariaBusy = "true";
});

function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ı", "i").replace(/[_\s]+/g, " ").trim();
}

function narrow() {
  for (const option of options) option.hidden = !folded(option.textContent).includes(folded(filter.value));
}

function pickTyped(shown) {
  const exact = shown.filter((option) => option.dataset.title === filter.value.trim());
  const alike = shown.filter((option) => folded(option.dataset.title) === folded(filter.value));
  const meant = [exact, alike, shown].find((found) => found.length) ?? [];
  if (meant.length === 1) meant[0].click();
  else meant[0]?.focus();
}

filter?.addEventListener("input", narrow);

document.addEventListener("keydown", (event) => {
  const isElsewhere = event.target.matches("input") && event.target !== filter;
  if (isElsewhere || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const shown = options.filter((option) => !option.hidden);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.repeat && !step) {
    if (event.key === "Enter") event.preventDefault();
  } else if (filter && step) {
    event.preventDefault();
    (shown[shown.indexOf(document.activeElement) + step] ?? filter).focus();
  } else if (filter && event.key === "Escape") {
    filter.value = "";
    narrow();
    filter.focus();
  } else if (event.target === filter && event.key === "Enter") {
    // Or the same press would go on to the option that it has just focused.
    event.preventDefault();
    pickTyped(shown);
  } else if (!filter && event.key === "Escape") {
    document.querySelector("#skip")?.click();
  } else if (!filter) {
    options.find((option) => option.dataset.key === event.key.toLowerCase())?.click();
  }
});
