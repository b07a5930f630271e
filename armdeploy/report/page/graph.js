// Draws resources in columns, each to the left of those that use it. A long column folds its tail into one node.

const TITLES = {
  managedVirtualNetworks: "Networks", managedPrivateEndpoints: "Private endpoints", integrationRuntimes: "Runtimes",
  credentials: "Credentials", globalParameters: "Global parameters", linkedServices: "Linked services",
  datasets: "Datasets", dataflows: "Data flows", pipelines: "Pipelines", adfcdcs: "CDCs", triggers: "Triggers",
};
const [HEIGHT, ROW, TOP, GAP, PADDING] = [38, 50, 24, 36, 34];
const [FIRST_ROWS, MORE_ROWS, DEEPEST, BUSY] = [8, 40, 3, 20];

function readGraph() {
  const changeOf = new Map(changes.map((change) => [change.dataset.label, change]));
  const nodes = new Map();
  const entries = JSON.parse(byId("impact").dataset.graph);
  const types = [...new Set(entries.map(([type]) => type))];
  for (const [type, name] of entries) {
    const label = `${type}/${name}`;
    const change = changeOf.get(label);
    const action = change?.dataset.action === "resend" ? undefined : change?.dataset.action;
    nodes.set(label, { type, rank: types.indexOf(type), name, label, change, action, uses: [], users: [] });
  }
  for (const [type, name, uses] of entries) {
    const node = nodes.get(`${type}/${name}`);
    node.uses = uses.map((label) => nodes.get(label));
    for (const used of node.uses) used.users.push(node);
  }
  return nodes;
}

// The starts and all that depends on them. A Set's loop also visits what is added on the way.
function withDependents(starts) {
  const found = new Set(starts);
  for (const node of found) for (const user of node.users) found.add(user);
  return found;
}

// A pipeline stands to the right of those that it calls. The depth is capped, which also ends any circle.
function columnsOf(shown) {
  const depth = new Map([...shown].map((node) => [node, 0]));
  for (let level = 0; level < DEEPEST; level++) {
    const isDeeper = (node) => node.uses.some((used) => used.type === node.type && depth.get(used) === level);
    for (const node of [...shown].filter(isDeeper)) depth.set(node, level + 1);
  }
  const columns = new Map();
  for (const node of shown) {
    const key = node.rank * (DEEPEST + 1) + depth.get(node);
    if (!columns.has(key)) columns.set(key, []);
    columns.get(key).push(node);
  }
  return [...columns].sort(([one], [other]) => one - other);
}

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function pathBetween(from, to, width) {
  const [x, y, endY] = [from.x + width, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  const bend = (x0, y0, x1, y1) => `C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`;
  if (from.x === to.x) return `M${x} ${y}C${x + GAP / 2} ${y} ${x + GAP / 2} ${endY} ${x} ${endY}`;
  if (to.x < from.x) return pathBetween(to, from, width);
  if (to.x - x < GAP + 1) return `M${x} ${y}${bend(x, y, to.x, endY)}`;
  // Past other columns it runs between two rows, so that it seems to touch none of their nodes.
  const lane = y + ROW / 2;
  return `M${x} ${y}${bend(x, y, x + GAP, lane)}H${to.x - GAP}${bend(to.x - GAP, lane, to.x, endY)}`;
}

class Graph {
  nodes = readGraph();
  affected = withDependents([...this.nodes.values()].filter((node) => node.action));
  rows = new Map();
  selected = null;

  select(node) {
    this.selected = node;
    this.rows.clear();
    this.draw();
  }

  draw() {
    const { selected } = this;
    const dependents = selected && withDependents([selected]);
    // In a busy picture, what a change merely uses waits until that change is chosen.
    const overview = this.nodes.size > BUSY ? this.affected : this.nodes.values();
    const shown = new Set(selected ? [...dependents, ...selected.uses] : overview);
    const columns = columnsOf(shown);
    const room = byId("viewport").clientWidth - PADDING + GAP;
    this.width = Math.floor(Math.max(130, Math.min(240, room / columns.length - GAP)));
    this.spots = new Map();
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    svg.ariaHidden = "true";
    byId("graph").replaceChildren(svg);
    const rows = columns.map(([key, nodes], position) => this.drawColumn(key, nodes, position * (this.width + GAP)));
    byId("graph").style.width = `${columns.length * (this.width + GAP) - GAP}px`;
    byId("graph").style.height = `${TOP + Math.max(...rows) * ROW}px`;
    this.drawEdges(svg, shown);
    this.describe(dependents);
  }

  drawColumn(key, nodes, x) {
    const weight = (node) => (node === this.selected) * 1e9 + Boolean(node.action) * 1e6 + node.users.length;
    const limit = this.rows.get(key) ?? FIRST_ROWS;
    nodes.sort((one, other) => weight(other) - weight(one));
    const hidden = nodes.length > limit + 1 ? nodes.splice(limit) : [];
    // Level with what it uses, so that few lines cross.
    const level = (node) => Math.min(1e9, ...node.uses.map((used) => this.spots.get(used)?.y ?? 1e9));
    nodes.sort((one, other) => level(one) - level(other));
    byId("graph").appendChild(element("span", "column", TITLES[nodes[0].type] ?? nodes[0].type)).style.left = `${x}px`;
    nodes.forEach((node, row) => {
      const state = node.action ?? (this.affected.has(node) ? "affected" : "unchanged");
      const spot = this.drawNode(node.action ?? "", node.name, state, x, row, () => this.toggle(node));
      Object.assign(spot.button, { title: node.label, ariaPressed: String(node === this.selected) });
      this.spots.set(node, spot);
    });
    if (!hidden.length) return nodes.length;
    const changed = hidden.filter((node) => node.action).length.toLocaleString("en");
    const more = this.drawNode("more", `${hidden.length.toLocaleString("en")} more`, `${changed} changed`, x, limit, () => {
      this.rows.set(key, limit + MORE_ROWS);
      this.draw();
      this.spots.get(hidden[0]).button.focus();
    });
    for (const node of hidden) this.spots.set(node, more);
    return limit + 1;
  }

  drawNode(className, name, state, x, row, onClick) {
    const button = byId("graph").appendChild(element("button", `node ${className}`, name));
    const spot = { x, y: TOP + row * ROW, button, paths: [], leadsTo: new Set() };
    button.append(element("small", "", state));
    Object.assign(button.style, { left: `${x}px`, top: `${spot.y}px`, width: `${this.width}px`, height: `${HEIGHT}px` });
    button.addEventListener("click", onClick);
    for (const [event, lit] of Object.entries({ pointerenter: true, focus: true, pointerleave: false, blur: false })) {
      button.addEventListener(event, () => spot.paths.forEach((path) => path.classList.toggle("lit", lit)));
    }
    return spot;
  }

  drawEdges(svg, shown) {
    for (const node of shown) {
      for (const used of node.uses) {
        const [from, to] = [this.spots.get(used), this.spots.get(node)];
        if (!from || from === to || from.leadsTo.has(to)) continue;
        const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
        path.setAttribute("d", pathBetween(from, to, this.width));
        path.classList.toggle("faint", [from, to].some((spot) => spot.button.matches(".more")));
        from.leadsTo.add(to);
        from.paths.push(path);
        to.paths.push(path);
      }
    }
  }

  describe(dependents) {
    const { selected } = this;
    const counted = (type) => {
      const count = [...dependents].filter((node) => node.type === `${type}s` && node !== selected).length;
      return `${count.toLocaleString("en")} ${type}${count === 1 ? "" : "s"}`;
    };
    byId("caption").textContent = selected
      ? `${counted("pipeline")} and ${counted("trigger")} depend on ${selected.label}.`
      : "A line leads from a resource to one on its right that uses it. Choose one to see only what depends on it.";
    byId("whole-graph").hidden = !selected;
    byId("to-change").hidden = !selected?.change;
  }

  toggle(node) {
    this.select(node === this.selected ? null : node);
    this.spots.get(node).button.focus();
  }
}

if (byId("impact")) {
  byId("impact").hidden = false;
  const graph = new Graph();
  graph.draw();
  // On a narrow screen, begin at the first change.
  const first = byId("graph").querySelector(".create, .update, .delete");
  const isOutOfSight = first.offsetLeft + first.offsetWidth > byId("viewport").clientWidth - PADDING;
  if (isOutOfSight) byId("viewport").scrollLeft = first.offsetLeft - GAP;
  byId("whole-graph").addEventListener("click", () => graph.toggle(graph.selected));
  byId("to-change").addEventListener("click", () => goToChange(graph.selected.change));
  byId("impact").addEventListener("keydown", ({ key }) => {
    if (key === "Escape" && graph.selected) graph.toggle(graph.selected);
  });
  byId("changes").addEventListener("click", ({ target }) => {
    if (!target.matches(".to-graph")) return;
    graph.selected = null;
    graph.toggle(graph.nodes.get(target.closest(".change").dataset.label));
    byId("impact").scrollIntoView();
  });
}
