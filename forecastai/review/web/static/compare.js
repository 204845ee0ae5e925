// Asks the server for each detector's result, and for the YAML of the one chosen.

const trials = document.querySelector("#trials");
const paste = document.querySelector(".paste");
const address = new URL(location);
const latest = new Map(); // each box's newest request, so that a slow answer cannot replace a later one

async function load(box, path, method) {
  const query = new URLSearchParams(address.search);
  query.set("method", method);
  const request = fetch(`${path}?${query}`);
  latest.set(box, request);
  box.setAttribute("aria-busy", "true");
  const html = await request.then((response) => (response.ok ? response.text() : null)).catch(() => null);
  if (latest.get(box) !== request) return;
  box.removeAttribute("aria-busy");
  if (html) box.innerHTML = html;
  else box.textContent = "The server gave no result. Reload the page to see why.";
}

const loadCard = (card) => load(card.querySelector(".result"), trials.dataset.link, card.id);

// The choice and the dials go into the address and into the zoom's link, so that neither loses them.
function showChosen() {
  const method = trials.elements.method.value;
  address.searchParams.set("method", method);
  history.replaceState(null, "", address);
  const zoom = document.querySelector("#zoom");
  if (zoom) zoom.search = new URLSearchParams({ ...Object.fromEntries(address.searchParams), whole: address.searchParams.get("whole") ? "" : 1 });
  load(paste, paste.dataset.link, method);
}

trials.addEventListener("input", ({ target }) => {
  if (target.type === "range") target.nextElementSibling.value = target.value;
});
trials.addEventListener("change", ({ target }) => {
  const card = target.closest(".trial");
  trials.elements.method.value = card.id;
  if (target.type === "range") {
    address.searchParams.set(card.id, target.value);
    loadCard(card);
  }
  showChosen();
});
trials.addEventListener("click", ({ target }) => target.closest(".result")?.parentNode.querySelector("input").click());

paste.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy || paste.hasAttribute("aria-busy")) return;
  const text = document.getElementById(target.dataset.copy);
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    // A page that is shared without HTTPS has no clipboard.
    getSelection().selectAllChildren(text);
    target.textContent = "Press Ctrl-C";
  }
});

showChosen();
for (const card of trials.querySelectorAll(".trial:has(.waiting)")) await loadCard(card);
