// Keys, and the queue's chosen row.

const address = new URL(location);
const rows = [...document.querySelectorAll(".queue tbody tr")];
let chosen = null;

function choose(index, focus = true) {
  chosen?.removeAttribute("aria-current");
  chosen = rows[Math.max(0, Math.min(index, rows.length - 1))];
  chosen.setAttribute("aria-current", "true");
  if (focus) {
    chosen.querySelector(".open")?.focus({ preventScroll: true });
    chosen.scrollIntoView({ block: "nearest" });
  }
}

const isBusy = () => document.body.classList.contains("busy");

function remember(next) {
  sessionStorage.setItem("deciding", JSON.stringify({ path: address.pathname, scroll: scrollY, next }));
}

function control(key) {
  const named = `[data-key="${CSS.escape(key.length === 1 ? key.toLowerCase() : key)}"]`;
  return chosen?.querySelector(named) ?? [...document.querySelectorAll(named)].find((at) => !at.closest(".queue"));
}

if (address.searchParams.has("token")) {
  address.searchParams.delete("token"); // a cookie has taken over, so keep it out of bookmarks
  history.replaceState(null, "", address);
}

// A decision reloads the page, which should come back where it was.
const saved = JSON.parse(sessionStorage.getItem("deciding"));
sessionStorage.removeItem("deciding");
if (saved?.path === address.pathname) scrollTo(0, saved.scroll);
if (saved?.next && !document.querySelector(".problem")) control("n")?.click();

if (rows.length) choose(Number(document.querySelector(".queue").dataset.cursor));
rows.forEach((row, index) => row.addEventListener("focusin", () => choose(index, false)));
document.querySelector("[data-asked]")?.focus(); // Enter then confirms the value

// Returns whether the key was ours, and not the field's.
function leave(field, key) {
  if (key === "Escape") {
    if (field.name === "value") field.value = "";
    else if (field.type === "search") field.value = field.defaultValue;
  } else if (key === "Enter" && field.name === "reason" && !field.form.elements.value?.value) {
    // A note on a decision is stored now. One on an undecided row waits for the decision.
    if (field.value.trim()) field.form.querySelector("[value=note]")?.click();
  } else {
    return false;
  }
  field.blur();
  if (chosen) choose(rows.indexOf(chosen));
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("#keys").matches(":popover-open") && key !== "?") {
    if (key !== "Enter") return; // which would open the row behind the help
  } else if (isBusy() && key.length === 1) {
    // Leaving now could lose the decision, so Next waits for its answer.
    if (key.toLowerCase() === "n") remember(true);
  } else if (target.matches("select, input:not([type=radio], [type=range], [type=checkbox])")) {
    if (!(event.repeat && key === "Enter") && !leave(target, key)) return; // a held Enter confirms nothing
  } else if (chosen && (key === "ArrowDown" || key === "ArrowUp")) {
    choose(rows.indexOf(chosen) + (key === "ArrowDown" ? 1 : -1));
  } else {
    const found = control(key);
    if (!found || (key.startsWith("Arrow") && target.matches("input"))) return;
    if (found.matches("input")) {
      found.focus();
      found.select(); // typing replaces whatever was left there
    }
    if (!event.repeat && !isBusy()) found.click(); // a held key must not decide row after row
  }
  event.preventDefault();
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (isBusy()) event.preventDefault();
  document.body.classList.add("busy");
  remember(false);
});
addEventListener("pageshow", () => document.body.classList.remove("busy"));

document.querySelector(".filters")?.addEventListener("change", ({ target }) => {
  if (target.matches("select, [type=checkbox]")) target.form.requestSubmit();
});
