// A card for any row, a tile for each family, and the two dialogs.
const nameOf = (id) => [/^\d+$/.test(id) && "No. ", html("bdi", {}, id)];
const CLOSEST = alone ? "Closest others" : "Closest known";
const plainButton = (onclick, ...children) => html("button", { class: "plain", onclick }, children);

function picture(sketch, name) {
  const part = sketch.links && sketch.links.length < sketch.size;
  const attributes = { class: "picture", "aria-label": `Enlarge ${name}`, onclick: () => enlarge(sketch, name) };
  return [
    html("button", attributes, drawing(sketch, `Structure of ${name}`)),
    part && html("small", {}, `${format(sketch.links.length)} of ${format(sketch.size)} nodes shown`),
  ];
}

function enlarge(sketch, name) {
  const shown = drawing(sketch, `Structure of ${name}`, [600, 400]);
  let zoom = 1;
  const zoomBy = (factor) => {
    const view = byId("zoomed");
    const centre = [(view.scrollLeft + view.clientWidth / 2) / zoom, (view.scrollTop + view.clientHeight / 2) / zoom];
    zoom = Math.min(Math.max(zoom * factor, 1), 12);
    shown.style.width = shown.style.height = `${100 * zoom}%`;
    view.scrollTo(centre[0] * zoom - view.clientWidth / 2, centre[1] * zoom - view.clientHeight / 2);
  };
  byId("zoom-in").onclick = () => zoomBy(1.5);
  byId("zoom-out").onclick = () => zoomBy(1 / 1.5);
  byId("zoom-title").textContent = name;
  byId("zoomed").replaceChildren(shown);
  byId("zoom").showModal();
  byId("zoom-in").focus();
}

function differences(gaps) {
  const line = ([column, value, share]) => {
    const bar = svg("svg", { width: 60, height: 8 }, svg("rect", { width: 60 * share, height: 8, rx: 2 }));
    const cells = [column, significant(value), bar, `${Math.round(100 * share)}%`];
    return html("tr", {}, cells.map((cell) => html("td", {}, cell)));
  };
  const headings = [html("th", {}, "Differs most in"), html("th", {}, "Value"), html("th", { colspan: 2 }, "Share of the gap")];
  return gaps.length > 0 && html("table", {}, html("tr", {}, headings), gaps.map(line));
}

function neighbors(detail) {
  const tile = ([known, distance, similarity]) => {
    const { id, sketch } = data.known[known];
    const note = similarity === undefined ? `distance ${distance.toFixed(2)}` : `similarity ${similarity.toFixed(2)}`;
    return html("li", {}, sketch && picture(sketch, id), html("span", {}, nameOf(id)), html("small", {}, note));
  };
  return html("div", { class: "known" }, html("h4", {}, CLOSEST), html("ol", {}, detail.neighbors.map(tile)));
}

function copies(row) {
  const others = data.copies[detailOf(row)?.copies]?.filter((other) => other !== row);
  if (!others) return detailOf(row) && html("span", {}, "No duplicate in this input.");
  const link = (other) => [plainButton(() => openCard(other), html("bdi", {}, results.id[other])), ` (row ${results.row[other]})`];
  const listed = others.slice(0, 5).flatMap((other, index) => [index > 0 && ", ", ...link(other)]);
  const more = others.length > 5 && ` and ${format(others.length - 5)} more`;
  return html("span", {}, `${counted(others.length, "duplicate")} in this input: `, listed, more, ".");
}

function estimate(row) {
  if ((results.expected_error?.[row] ?? null) === null) return null;
  const [error, low, high] = [results.expected_error, results.low, results.high].map((cells) => cells[row]);
  const interval = low !== null && high !== null && `, and ${data.coverage} interval ${significant(low)} to ${significant(high)}`;
  return html("p", { class: "estimate" }, "Expected error ", html("b", {}, significant(error)), interval, ".");
}

function card(row, rank) {
  const detail = detailOf(row), id = results.id[row], verdict = verdictOf(row), family = results.family?.[row] ?? null;
  const figure = (name, label) => {
    const column = columns.find((c) => c.kind !== "kept" && c.role === name);
    return column.cells[row] !== null && html("span", {}, `${label} `, html("b", {}, shownValue(column, row)));
  };
  const header = html("header", {},
    rank && html("span", { class: "rank" }, rank),
    html("h3", {}, nameOf(id)),
    html("span", { class: "badge", "data-verdict": verdict }, verdict),
    family !== null && html("button", { class: "badge kin", onclick: () => showFamily(family) }, `Family ${family}`),
    html("p", {}, figure("score", "score"), figure("p_value", "p-value")),
  );
  const reasons = detail?.reasons ?? [results.error[row] || results.reason?.[row]].filter(Boolean);
  const subject = detail && (detail.sketch ? picture(detail.sketch, id) : differences(detail.differences));
  const context = html("div", { class: "context" },
    html("ul", { class: "reasons" }, reasons.map((reason) => html("li", {}, reason))),
    estimate(row),
    detail ? neighbors(detail) : verdict !== "Unreadable" && html("p", {}, "Closest: ", nameOf(results.nearest[row]), ". ",
      html("small", {}, "Only the highest scores of so large an input are explained.")),
    verdict !== "Unreadable" && html("p", { class: "standing" },
      !alone && (results.known[row] ? "It is in the training set. " : "Not in the training set. "),
      results.near_copy?.[row] === 1 && "A near copy of its closest one. ",
      copies(row)),
  );
  const fields = columns.filter((c) => c.kind === "row" || c.kind === "kept" || (c.role === "dropped" && c.cells[row]));
  const footer = html("footer", {},
    fields.map((column) => html("span", {}, html("bdi", {}, column.name), ": ", html("bdi", {}, shownValue(column, row)))),
    results.smiles && html("code", {}, results.smiles[row]),
  );
  return html("article", { class: "card" }, header, subject && html("div", { class: "subject" }, subject), context, footer);
}

// The arrows step through the table's current rows.
function openCard(row) {
  const place = view.matching.indexOf(row);
  byId("opened").replaceChildren(card(row));
  byId("place").textContent = place < 0 ? "" : `${format(place + 1)} of ${format(view.matching.length)}`;
  for (const [id, step] of [["earlier", -1], ["later", 1]]) {
    const other = place < 0 ? undefined : view.matching[place + step];
    byId(id).setAttribute("aria-disabled", other === undefined);
    byId(id).onclick = () => other !== undefined && openCard(other);
  }
  const inside = byId("card").contains(document.activeElement);
  if (!byId("card").open) byId("card").showModal();
  if (!inside) byId("card").querySelector(".close").focus();
}

function familyTile(family, index) {
  const rows = allRows.filter((row) => results.family[row] === index);
  const flagged = rows.filter((row) => results.ood[row] === 1).length;
  const member = (row) => {
    const sketch = detailOf(row)?.sketch, id = results.id[row];
    const face = [sketch && drawing({ ...sketch, heat: "" }, `Structure of ${id}`, [800, 560]), html("span", {}, nameOf(id))];
    return html("li", {}, plainButton(() => openCard(row), face));
  };
  const company = `${family.known ? counted(family.known, `training ${data.noun}`) : `no training ${data.noun}`} among them`;
  return html("article", { class: "family", onclick: (event) => event.target.closest("button") || showFamily(index) },
    html("header", {},
      html("h3", {}, `Family ${index}: ${counted(rows.length, data.noun)}`),
      html("button", { class: "action", onclick: () => showFamily(index) }, `Show ${counted(rows.length, "row")}`),
    ),
    html("p", {}, `${format(flagged)} flagged; ${company}; ${family.chance}`),
    family.sketch && html("div", { class: "shared" }, html("h4", {}, "Most share"),
      html("div", {}, picture(family.sketch, `the part that family ${index} shares`), html("code", {}, family.smiles))),
    html("div", { class: "known" }, html("h4", {}, "Typical members"), html("ol", {}, family.typical.map(member))),
  );
}

function showTiles(count) {
  const tiles = byId("tiles"), from = tiles.children.length;
  tiles.append(...data.families.slice(from, count).map((family, index) => familyTile(family, from + index)));
  byId("more-families").hidden = count >= data.families.length;
}
