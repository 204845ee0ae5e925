// Keys, the queue's chosen row and the chart's pointer. Every figure comes from the server.

const address = new URL(location);
const rows = [...document.querySelectorAll(".queue tbody tr")];
let chosen = null;

function choose(index, focus = true) {
  chosen?.removeAttribute("aria-current");
  chosen = rows[Math.max(0, Math.min(index, rows.length - 1))];
  chosen.setAttribute("aria-current", "true");
  if (focus) {
    chosen.querySelector(".open").focus({ preventScroll: true });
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

if (rows.length) choose(Number(address.searchParams.get("row")) || 0);
rows.forEach((row, index) => row.addEventListener("focusin", () => choose(index, false)));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (isBusy() && key.length === 1) {
    // Leaving now could lose the decision, so Next waits for its answer.
    if (key.toLowerCase() === "n") remember(true);
  } else if (target.matches("select, input:not([type=radio], [type=range], [type=checkbox])")) {
    const leaves = key === "Escape" || (key === "Enter" && target.name === "reason" && !target.form.value.value);
    if (!leaves) return;
    target.blur();
    if (chosen) choose(rows.indexOf(chosen));
  } else if (chosen && (key === "ArrowDown" || key === "ArrowUp")) {
    choose(rows.indexOf(chosen) + (key === "ArrowDown" ? 1 : -1));
  } else {
    const found = control(key);
    if (!found || (key.startsWith("Arrow") && target.matches("input"))) return;
    if (found.matches("input")) found.focus();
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

const plot = document.querySelector("#plot");
if (plot) {
  const periods = JSON.parse(plot.dataset.readout);
  const cursor = plot.querySelector(".cursor");
  const nearest = (event) => {
    const { left, width } = plot.getBoundingClientRect();
    const distance = ([across]) => Math.abs(across - (event.clientX - left) / width);
    return periods.reduce((best, period) => (distance(period) < distance(best) ? period : best));
  };
  plot.addEventListener("pointermove", (event) => {
    const [across, , text] = nearest(event);
    cursor.hidden = false;
    cursor.style.left = `${100 * across}%`;
    cursor.firstElementChild.style.translate = `${-100 * across}%`;
    cursor.firstElementChild.textContent = text;
  });
  plot.addEventListener("pointerleave", () => (cursor.hidden = true));
  plot.addEventListener("click", (event) => (location = `${plot.dataset.link}&date=${nearest(event)[1]}`));
}
