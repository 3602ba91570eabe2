// Send the chosen file without leaving the page, so that it can be checked first and then stored.
const form = document.querySelector("#upload");
const file = form.querySelector("[type=file]");
const result = document.querySelector("#result");
const USUAL_NAMES = { reference: /^(reference|ticket.?id)$/i, label: /^label$/i };

async function send(address) {
  result.textContent = "Reading the file…";
  try {
    const reply = await fetch(address, { method: "POST", body: file.files[0] });
    return new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    result.textContent = "The file could not be sent. Choose it again if it has changed, and check that the service is up.";
  }
}

function show(answer) {
  if (answer) result.replaceChildren(answer.querySelector("#receipt, [role=alert]") ?? "Sign in again, in another tab.");
}

file.addEventListener("change", async () => {
  // What was chosen for one file must not be taken for the next one's.
  for (const select of form.querySelectorAll("select")) select.value = "";
  form.elements.is_random.checked = false;
  const answer = file.files.length && (await send("/ui/labels/columns"));
  if (!answer?.querySelector?.("#names")) return show(answer);
  result.replaceChildren();
  const names = [...answer.querySelectorAll("#names li")].map((item) => item.textContent);
  const isOwnFormat = ["question", "label"].every((own) => names.some((name) => name.toLowerCase() === own));
  for (const select of form.querySelectorAll("[data-column]")) {
    select.replaceChildren(select.options[0], ...names.map((name) => new Option(name, name)));
    select.value = (!isOwnFormat && names.find((name) => USUAL_NAMES[select.name]?.test(name))) || "";
  }
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const chosen = [...new FormData(form, event.submitter)].filter(([, value]) => value);
  show(await send(`/ui/labels?${new URLSearchParams(chosen)}`));
});
