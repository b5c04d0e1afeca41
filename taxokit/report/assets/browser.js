// The taxonomy browser. Only the rows in view are elements, so a large taxonomy opens at once.
// Node 0 is the root. A node with several parents has a row under each.
"use strict";

const ROW = 32; // pixels
const TALLEST = 8e6; // browsers limit an element's height; a longer list scrolls faster
const CRUMBS = 8;

const byId = (id) => document.getElementById(id);
const [tree, list, search, order, detail] = ["tree", "rows", "search", "order", "detail"].map(byId);
const nodes = JSON.parse(byId("nodes").textContent);
const mistakes = new Map(nodes.mistakes.map(([node, ...mistake]) => [node, mistake]));
const children = [];
nodes.parent.forEach((parent, node) => node && (children[parent] ??= []).push(node));
for (const [parent, node] of nodes.links) (children[parent] ??= []).push(node);

const accuracy = (node) => 1 - nodes.errors[node] / nodes.labels[node];
const number = (value) => value.toLocaleString("en");
const count = (value, one, several = one + "s") => `${number(value)} ${value === 1 ? one : several}`;
const KEYS = {
  errors: (node) => -nodes.errors[node],
  accuracy: (node) => (nodes.labels[node] ? accuracy(node) : 2),
  labels: (node) => -nodes.labels[node],
  taxonomy: (node) => node,
};

// A row has `inside`, its children's rows, only while it is open.
const root = { node: 0, depth: -1 };
let matches = null; // the rows that a search found
let searchable = null;
let rows = [];
let chosen = null;

// ---- Which rows there are

function sorted(some) {
  const key = KEYS[order.value];
  const labels = order.value === "taxonomy" ? () => 0 : KEYS.labels;
  return some.sort(({ node: a }, { node: b }) => key(a) - key(b) || labels(a) - labels(b) || a - b);
}

function open(row) {
  row.inside ??= children[row.node]?.map((node) => ({ node, depth: row.depth + 1, above: row }));
}

function openRows() {
  const found = [];
  for (const stack = [root]; stack.length; ) {
    const row = stack.pop();
    if (row !== root) found.push(row);
    const inside = sorted(row.inside ?? []);
    for (let at = inside.length - 1; at >= 0; at--) stack.push(inside[at]);
  }
  return found;
}

function find(query) {
  const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const words = plain(query).split(/\s+/).filter(Boolean);
  if (!words.length) return null;
  searchable ??= nodes.name.map((name, node) => plain(`${name} ${nodes.id[node]}`));
  const holds = (text) => words.every((word) => text.includes(word));
  return searchable.flatMap((text, node) => (holds(text) ? { node, depth: 0 } : []));
}

function pathTo(node) {
  const path = [];
  for (; node; node = nodes.parent[node]) path.push(node);
  return path.reverse();
}

// ---- Drawing. Users' text goes in only as text nodes.

function element(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...content);
  return made;
}

// Beside its parent, an id that is a whole path says nothing more.
function named(node, parent = 0) {
  const [id, name] = [nodes.id[node], element("bdi", "", nodes.name[node])];
  const isPath = parent && id.startsWith((nodes.id[parent] || nodes.name[parent]) + " > ");
  return id && !isPath ? [name, " ", element("bdi", "id", id)] : [name];
}

function link(node, parent) {
  const made = Object.assign(element("a", "", ...named(node, parent)), { href: "#browser" });
  made.dataset.node = node;
  return made;
}

function bar(node) {
  if (!nodes.labels[node]) return element("span", "", "–");
  const filled = Object.assign(element("progress", ""), { value: accuracy(node) });
  return element("span", "bar", filled, element("span", "", (100 * accuracy(node)).toFixed(1) + "%"));
}

function summary(node) {
  const [labels, errors] = [count(nodes.labels[node], "test label"), count(nodes.errors[node], "error")];
  return `${errors} in ${labels}; ${count(nodes.training[node], "training label")}.`;
}

function rowElement(at, top) {
  const { node, depth, inside, above } = rows[at];
  const made = element(
    "div",
    nodes.labels[node] ? "row" : "row untested",
    element("span", "", ...named(node, above?.node)),
    element("span", "wide", number(nodes.training[node])),
    element("span", "wide", number(nodes.labels[node])),
    element("span", "", number(nodes.errors[node])),
    bar(node),
  );
  Object.assign(made, { id: `row-${at}`, role: "treeitem", ariaLevel: depth + 1 });
  Object.assign(made, { ariaSelected: rows[at] === chosen, ariaLabel: `${nodes.name[node]}: ${summary(node)}` });
  if (!matches && children[node]) made.ariaExpanded = Boolean(inside);
  made.style.cssText = `top: ${top}px; height: ${ROW}px; --depth: ${depth}`;
  made.onclick = () => activate(rows[at]);
  return made;
}

// How many pixels of rows pass for each pixel scrolled.
function gearing() {
  const tall = rows.length * ROW;
  return tall <= TALLEST ? 1 : (tall - tree.clientHeight) / (TALLEST - tree.clientHeight);
}

function draw() {
  const passed = tree.scrollTop * gearing();
  const first = Math.max(0, Math.floor(passed / ROW) - 5);
  const stop = Math.min(rows.length, Math.ceil((passed + tree.clientHeight) / ROW) + 5);
  const made = [];
  for (let at = first; at < stop; at++) made.push(rowElement(at, at * ROW - passed + tree.scrollTop));
  list.replaceChildren(...made);
  tree.setAttribute("aria-activedescendant", made.find((row) => row.ariaSelected === "true")?.id ?? "");
}

function describe(node) {
  const path = pathTo(node);
  const crumbs = path.slice(-CRUMBS).flatMap((step) => [" › ", link(step, nodes.parent[step])]);
  crumbs[0] = path.length > CRUMBS ? `${number(path.length - CRUMBS)} more levels › ` : "";
  const facts = element("p", "note", summary(node));
  if (mistakes.has(node)) {
    const [answer, times] = mistakes.get(node);
    facts.append(" This label is most often taken for ", link(answer), ` (${count(times, "row")}).`);
  }
  const others = nodes.links.filter(([, child]) => child === node).map(([parent]) => parent);
  others.slice(0, CRUMBS).forEach((parent, at) => facts.append(at ? ", " : " Also under ", link(parent)));
  if (others.length > CRUMBS) facts.append(` and ${number(others.length - CRUMBS)} more`);
  return [element("p", "", ...crumbs), facts];
}

// ---- What the user does

// Mark a row, and scroll no further than it takes to show it with this margin.
function choose(row, margin = 0) {
  chosen = row;
  const top = rows.indexOf(row) * ROW;
  const least = (top + ROW + margin - tree.clientHeight) / gearing();
  tree.scrollTop = Math.min(Math.max(tree.scrollTop, least), (top - margin) / gearing());
  detail.replaceChildren(...(row ? describe(row.node) : ["No name or id matches."]));
  draw();
}

function show(row, margin) {
  rows = matches ? sorted(matches) : openRows();
  list.style.height = Math.min(rows.length * ROW, TALLEST) + "px";
  byId("heading").textContent = matches ? count(rows.length, "match", "matches") : "Node";
  choose(row ?? rows[0], margin);
}

function reveal(node) {
  [search.value, matches] = ["", null];
  let row = root;
  for (const step of pathTo(node)) {
    open(row);
    row = row.inside.find((child) => child.node === step);
  }
  open(row);
  show(row, tree.clientHeight / 2 - ROW);
  tree.focus({ preventScroll: true });
}

function activate(row) {
  if (matches) return reveal(row.node);
  if (row.inside) row.inside = undefined;
  else open(row);
  show(row);
}

function move(by) {
  choose(rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(chosen) + by))]);
}

const MOVES = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  PageDown: () => move(Math.floor(tree.clientHeight / ROW)),
  PageUp: () => move(-Math.floor(tree.clientHeight / ROW)),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  ArrowRight: () => (chosen.inside ? move(1) : activate(chosen)),
  ArrowLeft: () => (chosen.inside ? activate(chosen) : chosen.depth && choose(chosen.above)),
  Enter: () => activate(chosen),
  " ": () => activate(chosen),
};

function press(event) {
  if (!chosen || !(event.key in MOVES) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  MOVES[event.key]();
}

tree.onscroll = window.onresize = draw;
tree.onkeydown = press;
order.onchange = () => show();
search.oninput = () => {
  matches = find(search.value);
  show();
};
search.onkeydown = (event) => {
  if (["ArrowDown", "ArrowUp", "Enter"].includes(event.key) && !event.isComposing) press(event);
};
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener("click", (event) => {
  const node = event.target.closest("a[data-node]")?.dataset.node;
  if (!node) return;
  event.preventDefault();
  reveal(Number(node));
  byId("browser").scrollIntoView({ block: "nearest" });
});

open(root);
if (root.inside.length === 1) open(root.inside[0]);
show();
