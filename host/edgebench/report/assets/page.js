// Draws the charts, and runs the filters, the hover card and the sorting. Users' text enters only as textContent.
const { theme, panels, entries } = JSON.parse(document.getElementById("data").textContent);
const figures = [...document.querySelectorAll("[data-panel]")];
const headers = [...document.querySelectorAll("#records thead th")];
const tableRows = [...document.querySelectorAll("#records tbody tr")]; // by id, as `entries` are
const hover = document.getElementById("hover");
const EMBEDDING = { mode: "vega", renderer: "svg", actions: false, tooltip: () => {}, defaultStyle: false, hover: false };
const drawn = new Map();
let unticked = [];

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function passesFilters(entry) {
  return !entry || !unticked.some((box) => entry[box.name] === box.value);
}

async function draw(figure) {
  const picked = figure.querySelector("select, input:checked")?.value ?? 0;
  const { spec, rows, most, title } = panels[figure.dataset.panel][picked];
  if (title) figure.querySelector("h3").textContent = title;
  // A record that is too old for the table is filtered `like` the newest of its model.
  const passing = rows.filter((row) => passesFilters(entries[row.id ?? row.like]));
  const ids = [...new Set(passing.map((row) => row.id))];
  const kept = new Set(ids.slice(0, most ?? undefined));
  figure.querySelector(".shown").textContent =
    kept.size < ids.length ? `Showing ${kept.size} of ${ids.length}; filter to see others.` : "";

  const holder = figure.querySelector(".chart");
  drawn.get(figure)?.finalize();
  if (!kept.size) return holder.replaceChildren(element("p", "No record passes the filters.", "muted"));
  const filled = {
    ...spec,
    width: holder.clientWidth,
    data: [{ name: "rows", values: structuredClone(passing.filter((row) => kept.has(row.id))) }, ...(spec.data ?? [])],
    signals: [{ name: "theme", value: theme }, ...spec.signals],
  };
  const { view } = await vegaEmbed(holder, filled, EMBEDDING);
  drawn.set(figure, view);
  view.addEventListener("pointermove", showCard).addEventListener("click", showCard);
}

async function drawAll() {
  document.body.dataset.state = "drawing";
  for (const figure of figures) {
    await draw(figure);
    await new Promise((resolve) => setTimeout(resolve)); // Lets the browser paint what is there.
  }
  document.body.dataset.state = "drawn";
}

function cardContent(row) {
  const tip = row.tip ?? (row.part && `${row.part}: ${+row.y.toPrecision(4)}`);
  const parts = tip ? [element("p", tip)] : [];
  if (row.id === undefined) return parts;
  const entry = entries[row.id];
  const facts = document.createElement("dl");
  headers.forEach((header, column) => {
    const cell = tableRows[row.id].cells[column];
    if (!cell || !header.matches(".main") || !(cell.dataset.order || /^(Study|Run)$/.test(header.textContent))) return;
    const [term, value] = [element("dt", ""), element("dd", "")];
    term.append(...header.firstChild.cloneNode(true).childNodes);
    value.append(...cell.cloneNode(true).childNodes);
    facts.append(term, value);
  });
  const warnings = entry.warnings.map((warning) => element("p", warning, "open"));
  return [element("strong", entry.name), element("small", entry.setting), ...parts, facts, ...warnings];
}

function showCard(event, item) {
  hover.hidden = !item?.tooltip;
  if (hover.hidden) return;
  hover.replaceChildren(...cardContent(item.tooltip));
  hover.style.left = "0";
  const { width, height } = hover.getBoundingClientRect();
  const place = (at, size, room) => Math.max(8, at + 16 + size < room ? at + 16 : at - 16 - size);
  hover.style.left = `${place(event.clientX, width, innerWidth)}px`;
  hover.style.top = `${place(event.clientY, height, innerHeight)}px`;
}

function sortBy(header, column) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  headers.forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const words = new Intl.Collator("en", { numeric: true });
  const sorted = [...tableRows].sort((one, other) => {
    const [a, b] = [one.cells[column], other.cells[column]];
    if (!header.matches(".number")) return sign * words.compare(a.textContent, b.textContent);
    // What was not measured comes last in either direction.
    return !a.dataset.order - !b.dataset.order || sign * (a.dataset.order - b.dataset.order) || 0;
  });
  document.querySelector("#records tbody").append(...sorted);
}

headers.forEach((header, column) => header.addEventListener("click", () => sortBy(header, column)));
for (const figure of figures) {
  figure.addEventListener("change", () => draw(figure));
  figure.querySelector(".chart").addEventListener("mouseleave", () => (hover.hidden = true));
}
document.getElementById("filters")?.addEventListener("change", () => {
  unticked = [...document.querySelectorAll("#filters input:not(:checked)")];
  tableRows.forEach((row, id) => (row.hidden = !passesFilters(entries[id])));
  drawAll();
});
addEventListener("scroll", () => (hover.hidden = true), { passive: true });

// A phone also reports a resize when its address bar slides away, which changes no chart.
let drawnWidth = innerWidth;
let resizing;
addEventListener("resize", () => {
  if (innerWidth === drawnWidth) return;
  drawnWidth = innerWidth;
  clearTimeout(resizing);
  resizing = setTimeout(drawAll, 120);
});
drawAll();
