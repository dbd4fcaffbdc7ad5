// The page's scripts are joined into one module. A user's text enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const format = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${format(count)} ${noun}${count === 1 ? "" : "s"}`;
const significant = (number, digits = 3) => String(Number(number.toPrecision(digits)));

// A function becomes a handler. Children that are false, null or "" are left out.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter((child) => child || child === 0));
  return element;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

async function readData() {
  const text = atob(byId("data").textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const data = await readData();
const columns = data.columns.map(({ values, codes, steps, ...column }) => {
  let total = 0;
  const cells = steps?.map((step) => (total += step)) ?? codes?.map((code) => values[code]) ?? values;
  return { ...column, cells, values: values ?? cells };
});
// The cells of hyperood's own columns, by their names in the CSV.
const results = Object.fromEntries(columns.filter((c) => c.kind !== "kept").map((c) => [c.role, c.cells]));
// An audit of one set compares each row with the others, and has no training set.
const alone = data.rule === "ranks";
const allRows = [...results.row.keys()];
// A row's card: its sketch, reasons, neighbours and copies. Only the highest scores may have one.
const detailOf = (row) => data.details[data.detailOfRow[row]];

function verdictOf(row) {
  if (results.error[row]) return "Unreadable";
  if (results.ood[row] === 1) return "Flagged";
  if (results.known[row]) return "Known";
  return results.ood[row] === 0 ? "Not flagged" : "Not judged";
}

function shownValue({ kind, cells }, row) {
  const value = cells[row];
  if (kind === "result") return verdictOf(row);
  if (value === null) return "";
  if (kind === "mark") return value ? "yes" : "";
  if (kind === "score" || kind === "similarity") return value.toFixed(2);
  return kind === "p" || kind === "estimate" ? significant(value) : String(value);
}
