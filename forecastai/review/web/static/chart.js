// The pointer on a series' chart. Every figure comes from the server.

const NARROW = 720; // pixels, below which the chart's text would be too small
const plot = document.querySelector("#plot");
const cursor = plot.querySelector(".cursor");
const label = cursor.firstElementChild;
let strips = JSON.parse(plot.querySelector("img").dataset.readout);
let pointed = null; // the date in the tooltip. A click has coarser coordinates, so it takes this and not its own.

const nearest = (items, distance) => items.reduce((best, item) => (distance(item) < distance(best) ? item : best));

function point(event) {
  const box = plot.getBoundingClientRect();
  const [x, y] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  const [top, bottom, periods] = nearest(strips, ([top, bottom]) => Math.abs((top + bottom) / 2 - y));
  const [across, date, text] = nearest(periods, ([across]) => Math.abs(across - x));
  pointed = date;
  cursor.hidden = false;
  Object.assign(cursor.style, { left: `${100 * across}%`, top: `${100 * top}%`, height: `${100 * (bottom - top)}%` });
  label.style.translate = `${-100 * across}%`;
  label.textContent = text;
}

plot.addEventListener("pointermove", point);
plot.addEventListener("pointerdown", point);
plot.addEventListener("pointerleave", () => (cursor.hidden = true));
plot.addEventListener("click", () => pointed && (location = `${plot.dataset.link}&date=${pointed}`));

if (plot.clientWidth < NARROW) {
  const request = fetch(`${plot.dataset.chart}&width=${plot.clientWidth}`);
  const html = await request.then((response) => (response.ok ? response.text() : null)).catch(() => null);
  if (html) {
    plot.querySelector("img").outerHTML = html;
    strips = JSON.parse(plot.querySelector("img").dataset.readout);
  }
}
