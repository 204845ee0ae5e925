// Asks the server for each detector's result, and shows the YAML of the one chosen.

const trials = document.querySelector("#trials");
const latest = new Map(); // each card's newest request, so that a slow answer cannot replace a later one

function showChosen() {
  const card = document.getElementById(trials.elements.method.value);
  document.querySelector("#chosen").textContent = card.querySelector(".name strong").textContent;
  for (const scope of ["series", "all"]) {
    const yaml = card.querySelector(`[data-scope=${scope}]`)?.textContent;
    document.querySelector(`#yaml-${scope}`).textContent = yaml ?? "…";
    Object.assign(document.querySelector(`[data-copy=${scope}]`), { disabled: !yaml, textContent: "Copy" });
  }
}

async function load(card) {
  const result = card.querySelector(".result");
  const request = fetch(`${card.dataset.link}&setting=${card.querySelector("output").value}`);
  latest.set(card, request);
  result.setAttribute("aria-busy", "true");
  const html = await request.then((response) => (response.ok ? response.text() : null)).catch(() => null);
  if (latest.get(card) !== request) return;
  result.removeAttribute("aria-busy");
  if (html) result.innerHTML = html;
  else result.textContent = "The server gave no result. Reload the page to see why.";
  showChosen();
}

trials.addEventListener("input", ({ target }) => {
  if (target.type === "range") target.nextElementSibling.value = target.value;
});
trials.addEventListener("change", ({ target }) => {
  const card = target.closest(".trial");
  trials.elements.method.value = card.id;
  if (target.type === "range") load(card);
  else showChosen();
});
trials.addEventListener("click", ({ target }) => target.closest(".result")?.parentNode.querySelector("input").click());

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.querySelector(`#yaml-${button.dataset.copy}`).textContent);
    button.textContent = "Copied";
  });
}

showChosen();
for (const card of trials.querySelectorAll(".trial:has(.waiting)")) await load(card);
