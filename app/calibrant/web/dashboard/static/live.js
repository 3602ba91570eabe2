// Keep a page up to date in place, so that focus, ticks and typed text stay. `data-refresh` on <main> gives the pause.
const main = document.querySelector("main");

function isAlike(old, fresh) {
  // A form that now does something else must not sit under the focus that the old one had.
  return old.nodeName === fresh.nodeName && old.getAttribute?.("action") === fresh.getAttribute?.("action");
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!isAlike(old, fresh) || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  olds.slice(freshes.length).forEach((node) => node.remove());
  freshes.forEach((node, at) => (olds[at] ? update(olds[at], node) : old.append(node)));
}

async function refresh() {
  const reply = await fetch(location.href).catch(() => null);
  document.querySelector("#stale").hidden = Boolean(reply?.ok);
  if (reply?.ok) {
    update(main, new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main"));
    nameLanguages();
  }
  schedule();
}

function schedule() {
  if (main.dataset.refresh) setTimeout(refresh, 1000 * main.dataset.refresh);
}

function nameLanguages() {
  const names = new Intl.DisplayNames("en", { type: "language", fallback: "none" });
  for (const option of document.querySelectorAll("[name=language] option")) {
    const name = /^[a-z]{2,3}(-[a-z]{2})?$/.test(option.value) && names.of(option.value);
    if (name) option.textContent = `${name} (${option.value})`;
  }
}

nameLanguages();
schedule();
