// The table of all rows. Only one page of them is ever in the document, and only as text.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const format = (count) => count.toLocaleString("en");
const SHOW = { score: (score) => score.toFixed(2), p: (p) => Number(p.toPrecision(3)) };

async function readColumns() {
  const text = atob(byId("data").textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const stored = await new Response(stream).json();
  return stored.map(({ name, kind, values, codes }) => {
    let cells = codes ? codes.map((code) => values[code]) : values;
    if (kind === "row") {
      let row = 0; // stored as steps, which compress to nothing
      cells = cells.map((step) => (row += step));
    }
    const numeric = values.every((value) => !Number.isNaN(Number(value)));
    return { name, kind, cells, numeric };
  });
}

const columns = await readColumns();
const results = columns.find((column) => column.kind === "result")?.cells ?? [];
const choices = [...document.querySelectorAll("[aria-pressed]")];
const state = { sorted: [], matching: [], start: 0, result: "" };

// Blank cells come last either way, and ties keep the file's order.
function sort(column, descending) {
  const blank = (row) => column.cells[row] === null || column.cells[row] === "";
  const rows = [...column.cells.keys()];
  const keys = column.numeric ? Float64Array.from(column.cells, Number) : column.cells;
  const compare = column.numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const sign = descending ? -1 : 1;
  state.sorted = rows
    .filter((row) => !blank(row))
    .sort((a, b) => sign * compare(keys[a], keys[b]))
    .concat(rows.filter(blank));
  for (const other of columns) other.header.removeAttribute("aria-sort");
  column.header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  filter();
}

// Letter case counts only in a SMILES, where it marks aromatic atoms.
function filter() {
  const query = byId("search").value.trim();
  const lower = query.toLowerCase();
  const texts = columns.filter(({ kind }) => !["row", "result", "score", "p"].includes(kind));
  const holds = (row) =>
    texts.some(({ kind, cells }) =>
      kind === "smiles" ? cells[row].includes(query) : cells[row].toLowerCase().includes(lower),
    );
  state.matching = state.sorted.filter(
    (row) => (!state.result || results[row] === state.result) && (!query || holds(row)),
  );
  turnTo(0);
}

function turnTo(start) {
  const { matching } = state;
  const page = matching.slice(start, start + PAGE);
  state.start = start;
  byId("table").tBodies[0].replaceChildren(...page.map(line));
  byId("count").textContent = page.length
    ? `${format(start + 1)} to ${format(start + page.length)} of ${format(matching.length)}`
    : "No row matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= matching.length;
}

function line(row) {
  const element = document.createElement("tr");
  element.dataset.result = results[row] ?? "";
  for (const { kind, cells, header } of columns) {
    const cell = element.insertCell();
    const value = cells[row] ?? "";
    cell.className = header.className;
    cell.textContent = value !== "" && SHOW[kind] ? SHOW[kind](value) : value;
    cell.title = value;
  }
  return element;
}

for (const column of columns) {
  const button = document.createElement("button");
  button.textContent = column.name;
  button.onclick = () => {
    const order = column.header.getAttribute("aria-sort");
    sort(column, order ? order === "ascending" : column.kind === "score");
  };
  column.header = document.createElement("th");
  column.header.className = column.kind === "kept" && column.numeric ? "numeric" : column.kind;
  column.header.append(button);
  byId("table").tHead.rows[0].append(column.header);
}
for (const choice of choices) {
  choice.onclick = () => {
    for (const other of choices) other.setAttribute("aria-pressed", other === choice);
    state.result = choice.value;
    filter();
  };
}
byId("search").oninput = filter;
byId("previous").onclick = () => turnTo(state.start - PAGE);
byId("next").onclick = () => turnTo(state.start + PAGE);

sort(columns.find((column) => column.kind === "score"), true);
byId("waiting").hidden = true;
byId("browser").hidden = false;
