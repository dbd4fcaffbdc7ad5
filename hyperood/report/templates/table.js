// The table of all rows. Only one page of them is in the document, except on paper.
const PAGE = 25, MOST_PRINTED = 5000, MOST_PRINTED_COLUMNS = 13;
const KINDS = ["row", "id", "result", "kin", "score", "p", "estimate", "nearest", "similarity", "mark", "count", "text", "kept", "smiles", "problem"];
const TEXT_KINDS = ["id", "nearest", "text", "kept", "smiles", "problem"];
// The filters that are not simply a verdict.
const CHOICES = {
  "Not flagged": (row) => results.ood[row] === 0,
  "Near copy": (row) => results.near_copy[row],
  Duplicated: (row) => results.duplicates[row],
  Discovery: (row) => results.discovery[row],
};
const shownColumns = KINDS.flatMap((kind) => columns.filter((column) => column.kind === kind && column.label));
const hasSketches = data.details.some((detail) => detail.sketch);
const view = { sorted: [], matching: [], start: 0, verdict: "", branch: null };
const score = (row) => results.score[row] ?? -Infinity;
const byScore = [...allRows].sort((a, b) => score(b) - score(a) || 0);

// NaN for text. A comma is a decimal mark, unless all of the column's commas mark thousands.
function numbersOf({ cells, values }) {
  const commas = values.filter((value) => /^[-+]?[\d.]*,[\d,.]*$/.test(value));
  const comma = commas.every((value) => /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(value)) ? "" : ".";
  return Float64Array.from(cells, (cell) => {
    if (typeof cell !== "string") return cell ?? NaN;
    const text = cell.trim().replace("−", "-").replaceAll(",", comma);
    return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : NaN;
  });
}

// Numbers come first either way, then text, then blanks. Ties fall in order of score.
function sort(column, descending) {
  const cells = column.kind === "result" ? allRows.map(verdictOf) : column.cells;
  const numbers = numbersOf({ ...column, cells }), sign = descending ? -1 : 1;
  const [numeric, text, blank] = [[], [], []];
  for (const row of byScore) (!Number.isNaN(numbers[row]) ? numeric : cells[row] ? text : blank).push(row);
  if (column.kind === "p" && descending) numeric.reverse();
  const { compare } = new Intl.Collator("en", { numeric: true });
  numeric.sort((a, b) => sign * (numbers[a] - numbers[b]));
  text.sort((a, b) => sign * compare(cells[a], cells[b]));
  view.sorted = numeric.concat(text, blank);
  for (const other of shownColumns) other.header.removeAttribute("aria-sort");
  column.header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  filter();
}

// Letter case counts only in a SMILES, where it marks aromatic atoms.
function filter() {
  const query = byId("search").value.trim(), lower = query.toLowerCase(), family = byId("family")?.value;
  const texts = columns.filter(({ kind }) => TEXT_KINDS.includes(kind));
  const holds = ({ kind, cells }, row) =>
    kind === "smiles" ? cells[row].includes(query) : String(cells[row] ?? "").toLowerCase().includes(lower);
  const tests = [
    view.verdict && (CHOICES[view.verdict] ?? ((row) => verdictOf(row) === view.verdict)),
    family && ((row) => results.family[row] === Number(family)),
    view.branch && ((row) => data.branch[row] >= view.branch[0] && data.branch[row] < view.branch[1]),
    query && ((row) => texts.some((column) => holds(column, row))),
  ].filter(Boolean);
  view.matching = view.sorted.filter((row) => tests.every((test) => test(row)));
  const names = [view.verdict, family && `Family ${family}`, view.branch && "One branch", query && `“${query}”`];
  byId("filters").textContent = tests.length ? `${names.filter(Boolean).join(", ")}: ${counted(view.matching.length, "row")}.` : "";
  byId("clear").hidden = !tests.length;
  byId("export").textContent = `Download ${counted(view.matching.length, "row")}`;
  byId("copy").textContent = "Copy";
  for (const choice of choices) choice.setAttribute("aria-pressed", choice.value === view.verdict);
  turnTo(0);
}

function showOnly({ family = "", branch = null }) {
  Object.assign(view, { verdict: "", branch });
  byId("search").value = "";
  if (byId("family")) byId("family").value = family;
  filter();
  byId("card").close();
  byId("rows").scrollIntoView();
  byId("rows").focus({ preventScroll: true });
}
const showFamily = (family) => showOnly({ family });

function turnTo(start, size = PAGE) {
  const { matching } = view, page = matching.slice(start, start + size);
  view.start = start;
  byId("table").tBodies[0].replaceChildren(...page.map((row) => line(row, size === PAGE)));
  byId("count").textContent = page.length
    ? `${format(start + 1)} to ${format(start + page.length)} of ${format(matching.length)}`
    : "No row matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= matching.length;
}

function line(row, drawn) {
  const sketch = drawn && detailOf(row)?.sketch;
  const cells = shownColumns.map((column) => {
    const text = shownValue(column, row);
    const content = column.kind === "id" ? html("button", { class: "plain" }, html("bdi", {}, text))
      : TEXT_KINDS.includes(column.kind) && column.kind !== "smiles" ? html("span", {}, text) : text;
    return html("td", { class: column.header.className, "data-label": column.label }, content);
  });
  if (hasSketches) cells.splice(2, 0, html("td", { class: "structure" }, sketch && drawing(sketch, "Structure")));
  // Selecting text, as to copy a SMILES, is no click on the row.
  const onclick = (event) => (event.target.closest("button") || getSelection().isCollapsed) && openCard(row);
  return html("tr", { "data-verdict": verdictOf(row), onclick }, cells);
}

// The current rows in the current order, under the names and rules of `hyperood score`'s CSV.
function delimited(separator) {
  const formula = new RegExp(`^${data.formula}`), special = new RegExp(`["\\n${separator}]`);
  const field = (value) => {
    if (typeof value !== "string") return value ?? "";
    const text = (formula.test(value) ? "'" : "") + value.replace(/\r\n?/g, "\n");
    return special.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = view.matching.map((row) => columns.map(({ cells }) => field(cells[row])).join(separator));
  return `${[columns.map(({ name }) => field(name)).join(separator)].concat(lines).join("\n")}\n`;
}

function download() {
  const text = delimited(",");
  // Without a byte order mark, Excel misreads any character beyond ASCII.
  const file = new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
  const link = html("a", { href: URL.createObjectURL(file), download: `${data.name}.csv` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

for (const column of shownColumns) {
  const onclick = () => {
    const order = column.header.getAttribute("aria-sort");
    sort(column, order ? order === "ascending" : ["score", "mark", "count"].includes(column.kind) || column.role === "expected_error");
  };
  const sample = column.values.slice(0, 200).filter(Boolean);
  const numeric = column.kind === "count" || column.kind === "kept" && 2 * numbersOf({ cells: sample, values: sample }).filter(Number.isFinite).length > sample.length;
  column.header = html("th", { class: numeric ? "numeric" : column.kind }, html("button", { onclick }, column.label));
}
const headers = shownColumns.map((column) => column.header);
if (hasSketches) headers.splice(2, 0, html("th", { class: "structure" }, "Structure"));
byId("table").tHead.rows[0].append(...headers);
byId("table").classList.toggle("wide", shownColumns.length > MOST_PRINTED_COLUMNS);
