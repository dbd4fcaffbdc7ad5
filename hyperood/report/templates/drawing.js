// From the sketches of sketches.py to pictures. A bond is 100 long.
const FONT = 52;
const plus = (a, b, times = 1) => [a[0] + times * b[0], a[1] + times * b[1]];
const minus = (a, b) => plus(a, b, -1);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1];
const unit = (a) => plus([0, 0], a, 1 / (Math.hypot(...a) || 1));
const mean = (points) => points.reduce((sum, point) => plus(sum, point, 1 / points.length), [0, 0]);
const stroke = (...points) => `M${points.map((point) => point.map((x) => x.toFixed(1))).join("L")}`;
const heatAt = (sketch, node) => Number(sketch.heat[node] ?? 0);

// `least` is the smallest frame, which keeps a small structure from being blown up.
function drawing(sketch, label, least = [1000, 600]) {
  const [places, parts] = sketch.links ? graphParts(sketch) : moleculeParts(sketch);
  const frame = [0, 1].map((axis) => {
    const values = places.map((place) => place[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const size = Math.max(high - low + (axis ? 130 : 190), least[axis]);
    return [(low + high - size) / 2, size];
  });
  const viewBox = [frame[0][0], frame[1][0], frame[0][1], frame[1][1]].join(" ");
  return svg("svg", { class: "drawing", viewBox, role: "img", "aria-label": label }, parts);
}

function moleculeParts(sketch) {
  const places = Array.from({ length: sketch.xy.length / 2 }, (_, atom) => sketch.xy.slice(2 * atom, 2 * atom + 2));
  const bonds = [...sketch.bonds].map((kind, bond) => [sketch.ends[2 * bond], sketch.ends[2 * bond + 1], kind]);
  const around = places.map(() => []);
  for (const [a, b] of bonds) around[a].push(b), around[b].push(a);
  const labelled = new Set(sketch.labels.map(([atom]) => atom));
  const unsaturated = new Set(bonds.filter(([, , kind]) => "=:".includes(kind)).flatMap(([a, b]) => [a, b]));
  const molecule = { places, around, labelled, unsaturated, rings: sketch.rings };
  const paths = { bond: "", wedge: "", dashed: "" };
  for (const bond of bonds) for (const [style, path] of bondPaths(molecule, ...bond)) paths[style] += path;

  const shades = [];
  for (let heat = 1; heat <= 9; heat++) {
    const atoms = places.filter((_, atom) => heatAt(sketch, atom) === heat);
    const links = bonds.filter(([a, b]) => Math.min(heatAt(sketch, a), heatAt(sketch, b)) === heat);
    const mark = (d, width) => d && svg("path", { class: `shade heat-${heat}`, d, "stroke-width": width });
    shades.push(mark(links.map(([a, b]) => stroke(places[a], places[b])).join(""), 46));
    shades.push(mark(atoms.map((place) => stroke(place, place)).join(""), 72));
  }
  const lines = Object.entries(paths).map(([style, d]) => d && svg("path", { class: style, d }));
  return [places, [shades, lines, sketch.labels.flatMap((label) => atomLabel(molecule, ...label))]];
}

function bondPaths(molecule, a, b, kind) {
  const { places, labelled } = molecule;
  const along = unit(minus(places[b], places[a]));
  const across = [-along[1], along[0]];
  const gap = (atom) => (labelled.has(atom) ? 29 : 0);
  const [start, end] = [plus(places[a], along, gap(a)), plus(places[b], along, -gap(b))];
  const beside = (offset) => stroke(plus(start, across, offset), plus(end, across, offset));
  const rung = (share) => [-13, 13].map((side) => plus(plus(start, minus(end, start), share), across, side * share));
  if (kind === "w") return [["wedge", `${stroke(start, ...rung(1))}Z`]];
  if (kind === "h") return [["bond", [0.15, 0.36, 0.57, 0.78, 1].map((share) => stroke(...rung(share))).join("")]];
  if (kind === "#") return [["bond", beside(-16) + beside(0) + beside(16)]];
  if (kind === "-" || kind === ">") return [[kind === "-" ? "bond" : "dashed", beside(0)]];
  const second = kind === ":" ? "dashed" : "bond";
  const side = innerSide(molecule, a, b, across);
  if (!side) return [["bond", beside(-9)], [second, beside(9)]];
  const inner = (atom, way) => plus(plus(places[atom], along, way * (gap(atom) || 13)), across, 18 * side);
  return [["bond", beside(0)], [second, stroke(inner(a, 1), inner(b, -1))]];
}

// Which side a double bond's second line takes: the inside of its most unsaturated ring. 0 centres it.
function innerSide({ places, around, rings, unsaturated }, a, b, across) {
  const share = (ring) => ring.filter((atom) => unsaturated.has(atom)).length / ring.length;
  const [ring] = rings.filter((r) => r.includes(a) && r.includes(b)).sort((r, s) => share(s) - share(r) || s.length - r.length);
  if (!ring && (around[a].length === 1 || around[b].length === 1)) return 0;
  const middle = mean((ring ?? [...around[a], ...around[b]]).map((atom) => places[atom]));
  return dot(minus(middle, places[a]), across) < -1 ? -1 : 1;
}

// The symbol sits on its atom. Hydrogens go where no bond is, and so does a charge.
function atomLabel({ places, around }, atom, symbol, hydrogens, charge, isotope, electrons) {
  const [x, y] = places[atom];
  const pulls = around[atom].map((other) => unit(minus(places[other], places[atom])));
  const [right, down] = mean(pulls);
  const stacked = pulls.length > 1 && Math.abs(down) > Math.abs(right);
  const before = pulls.length ? !stacked && right > 0.1 : ["O", "S", "F", "Cl", "Br", "I"].includes(symbol);
  const small = (text, dy) => text && svg("tspan", { dy, "font-size": 0.7 * FONT }, text);
  const sign = (Math.abs(charge) > 1 ? Math.abs(charge) : "") + (charge > 0 ? "+" : charge < 0 ? "−" : "") + "•".repeat(electrons);
  const count = hydrogens > 1 ? String(hydrogens) : "";
  const half = FONT * (symbol.length > 1 ? 0.56 : 0.39);
  const text = (dx, dy, anchor, ...parts) =>
    svg("text", { x: x + dx, y: y + dy + 0.36 * FONT, "text-anchor": anchor, class: `element-${symbol}` }, parts);
  const after = hydrogens && !before && !stacked;
  // A bond to the right would run through the charge.
  const raised = !after && pulls.some(([across, up]) => across > 0.6 && up < 0.25) && pulls.every(([, up]) => up > -0.8);
  const charged = raised && !(stacked && hydrogens && down > 0) && text(0, -22, "middle", small(sign, -24));
  return [
    text(0, 0, "middle", symbol),
    isotope > 0 && text(-half, 0, "end", small(String(isotope), before && hydrogens ? -42 : -20)),
    hydrogens > 0 && before && text(-half, 0, "end", "H", small(count, 12)),
    hydrogens > 0 && stacked && text(-0.37 * FONT, down > 0 ? (count ? -1.15 : -0.88) * FONT : 0.88 * FONT, "start", "H", small(count, 12)),
    sign && charged,
    Boolean(after || (sign && !charged)) && text(half, 0, "start", after ? ["H", small(count, 12)] : [], small(sign, after && count ? -32 : -20)),
  ];
}

function graphParts(sketch) {
  const edges = sketch.links.flatMap((earlier, node) => earlier.map((other) => [node, other]));
  const places = (sketch.places ??= layOut(sketch.links.length, edges));
  const width = Math.min(Math.max(150 / Math.sqrt(places.length), 12), 36);
  const lines = (chosen) => chosen.map(([a, b]) => stroke(places[a], places[b])).join("");
  const hot = edges.filter(([a, b]) => Math.min(heatAt(sketch, a), heatAt(sketch, b)) > 2);
  const hottest = [...places.keys()].filter((node) => heatAt(sketch, node) > 2).sort((a, b) => heatAt(sketch, b) - heatAt(sketch, a));
  const parts = [
    svg("path", { class: "edge", d: lines(edges), "stroke-width": edges.length < 300 ? 3 : 1.2 }),
    svg("path", { class: "edge hot", d: lines(hot), "stroke-width": edges.length < 300 ? 3 : 1.2 }),
    places.map(([cx, cy], node) => svg("circle", { class: `node heat-${heatAt(sketch, node)}`, cx, cy, r: width / 2 })),
    hottest.slice(0, 5).map((node) =>
      svg("text", { class: "number", x: places[node][0] + width / 2, y: places[node][1] - width / 2 }, sketch.numbers[node]),
    ),
  ];
  return [places, parts];
}

// Stress majorisation: distances on paper follow shortest paths. The result is 800 wide at most.
function layOut(size, edges) {
  const around = Array.from({ length: size }, () => []);
  for (const [a, b] of edges) around[a].push(b), around[b].push(a);
  const hops = around.map((_, start) => {
    const found = Array(size).fill(-1), queue = [start];
    found[start] = 0;
    for (const node of queue) for (const next of around[node]) if (found[next] < 0) (found[next] = found[node] + 1), queue.push(next);
    return found;
  });
  const apart = Math.max(...hops.map((row) => Math.max(...row))) / 2 + 2;
  const far = hops[0].indexOf(Math.max(...hops[0]));
  const places = hops.map((row, node) => [row[far] + Math.cos(2.4 * node), row[0] + Math.sin(2.4 * node)]);
  for (let round = 0; round < 80; round++) {
    for (let a = 0; a < size && size > 1; a++) {
      let [x, y, total] = [0, 0, 0];
      for (let b = 0; b < size; b++) {
        if (a === b) continue;
        const wanted = hops[a][b] < 0 ? apart : hops[a][b];
        const dx = places[a][0] - places[b][0], dy = places[a][1] - places[b][1];
        const weight = round < 40 ? 1 : 1 / wanted ** 2, stretch = wanted / (Math.sqrt(dx * dx + dy * dy) || 1);
        x += weight * (places[b][0] + stretch * dx);
        y += weight * (places[b][1] + stretch * dy);
        total += weight;
      }
      places[a] = [x / total, y / total];
    }
  }
  const span = (axis) => Math.max(...places.map((p) => p[axis])) - Math.min(...places.map((p) => p[axis]));
  const scale = Math.min(800 / span(0), 540 / span(1), 300);
  return places.map((place) => plus([0, 0], place, scale));
}
