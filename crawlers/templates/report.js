// Values from the crawled site are inserted as text nodes, never as markup.
const ROWS_PER_PAGE = 25;
const TREE_BATCH_SIZE = 200;
const BOOLEAN_COLUMNS = ["indexable", "in_sitemap"];
const siteOrigin = document.body.dataset.origin;
const documentParsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null));
  return element;
}

const memoize = (compute, results = new Map()) => (key) => {
  if (!results.has(key)) results.set(key, compute(key));
  return results.get(key);
};

async function decompressPayload(name) {
  await documentParsed;
  const base64 = document.getElementById(`data-${name}`).textContent;
  const bytes = Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (char) => char.charCodeAt());
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

const loadJson = memoize(async (name) => (await decompressPayload(name)).json());
const loadLinkGraph = memoize(async () => {
  const [, ...urls] = await loadJson("urls");
  return {
    rowsById: new Map(urls.map(([id, ...row]) => [id, row])),
    idsByUrl: new Map(urls.map(([id, url]) => [url, id])),
    adjacency: new Uint32Array(await (await decompressPayload("links")).arrayBuffer()),
  };
});

const isUrl = (value) => typeof value === "string" && /^https?:\/\/\S+$/.test(value);
const formatNumber = (value) => value.toLocaleString("en");
const formatLabel = (column) =>
  (column[0].toUpperCase() + column.slice(1)).replaceAll("_", " ").replace(/\burl\b/i, "URL");
const stripOrigin = (url) => (url.startsWith(`${siteOrigin}/`) ? url.slice(siteOrigin.length) : url);
const createButton = (text, onclick, className = "") => createElement("button", { className, onclick }, text);
const createPageButton = (url, text = stripOrigin(url)) => createButton(text, () => showPageDialog(url), "link");

function createCell(value, column) {
  if (typeof value === "number") {
    const text = BOOLEAN_COLUMNS.includes(column) ? ["no", "yes"][value] : formatNumber(value);
    return createElement("td", { className: "number" }, text);
  }
  const className = value?.length > 24 && stripOrigin(value).length > 20 ? "text" : "";
  return createElement("td", { className }, isUrl(value) ? createPageButton(value) : value);
}

/** Compare for a sort in `direction` (1 or -1). Null sorts last in both directions. */
function compareValues(left, right, direction) {
  if (left === null || right === null) return (left === null) - (right === null);
  return direction * (left < right ? -1 : +(left > right));
}

/** Return a table with search, sorting and pagination. Columns that are all null are omitted. */
function createTable(title, columns, rows) {
  const columnIndexes = [...columns.keys()].filter((index) => !rows.length || rows.some((row) => row[index] !== null));
  let [matchingRows, offset, searchTexts] = [rows, 0, null];
  const body = createElement("tbody");
  const rangeLabel = createElement("span", { className: "soft", role: "status" });
  const searchInput = createElement("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${title}` });
  const previousButton = createButton("Previous", () => renderRows(offset - ROWS_PER_PAGE));
  const nextButton = createButton("Next", () => renderRows(offset + ROWS_PER_PAGE));
  const createRow = (row) => createElement("tr", {}, ...columnIndexes.map((index) => createCell(row[index], columns[index])));

  function renderRows(newOffset) {
    offset = newOffset;
    const visibleRows = matchingRows.slice(offset, offset + ROWS_PER_PAGE);
    body.replaceChildren(...visibleRows.map(createRow));
    const range = `${formatNumber(offset + 1)}–${formatNumber(offset + visibleRows.length)}`;
    rangeLabel.textContent = matchingRows.length ? `${range} of ${formatNumber(matchingRows.length)}` : "None";
    previousButton.disabled = !offset;
    nextButton.disabled = offset + ROWS_PER_PAGE >= matchingRows.length;
    previousButton.hidden = nextButton.hidden = rows.length <= ROWS_PER_PAGE;
  }

  function filterRows() {
    const term = searchInput.value.toLowerCase().trim();
    if (term) searchTexts ??= new Map(rows.map((row) => [row, row.join(" ").toLowerCase()]));
    matchingRows = term ? rows.filter((row) => searchTexts.get(row).includes(term)) : rows;
    renderRows(0);
  }

  const headers = columnIndexes.map((index) => {
    function sortRows() {
      const direction = header.ariaSort === "ascending" ? -1 : 1;
      for (const otherHeader of headers) otherHeader.ariaSort = null;
      header.ariaSort = direction > 0 ? "ascending" : "descending";
      rows = rows.toSorted((left, right) => compareValues(left[index], right[index], direction));
      filterRows();
    }
    const header = createElement("th", { scope: "col" }, createButton(formatLabel(columns[index]), sortRows));
    return header;
  });
  searchInput.oninput = filterRows;
  renderRows(0);
  const head = createElement("thead", {}, createElement("tr", {}, ...headers));
  const table = createElement("table", { ariaLabel: title }, head, body);
  const controls = createElement("div", { className: "controls" }, searchInput, rangeLabel, previousButton, nextButton);
  return createElement("div", {}, controls, createElement("div", { className: "scroll" }, table));
}

/** For each page, `adjacency` has its id, its target count and the delta-encoded target ids. */
function findLinks({ adjacency, rowsById }, id) {
  const [inlinks, outlinks] = [[], []];
  for (let index = 0; index < adjacency.length; ) {
    const [sourceId, end] = [adjacency[index], index + 2 + adjacency[index + 1]];
    let targetId = 0;
    for (index += 2; index < end; index++) {
      targetId += adjacency[index];
      if (targetId === id) inlinks.push(rowsById.get(sourceId));
      if (sourceId === id) outlinks.push(rowsById.get(targetId));
    }
  }
  return { Inlinks: inlinks, Outlinks: outlinks };
}

async function showPageDialog(href) {
  const [graph, [columns, ...pages]] = await Promise.all([loadLinkGraph(), loadJson("query-pages")]);
  const url = graph.idsByUrl.has(href) ? href : href.split("#")[0];
  const id = graph.idsByUrl.get(url);
  const row = pages.find(([pageUrl]) => pageUrl === url);
  const fields = row ? columns.map((name, index) => [name, row[index]]).slice(1) : [["status", graph.rowsById.get(id)?.[1]]];
  const definitions = fields
    .filter(([, value]) => (value ?? null) !== null)
    .flatMap(([name, value]) => [
      createElement("dt", {}, formatLabel(name)),
      createElement("dd", {}, ...createCell(value, name).childNodes),
    ]);
  const screenshots = [...document.querySelectorAll("main > * > figure")].filter((figure) => figure.dataset.url === url);
  const dialog = document.querySelector("dialog");
  dialog.replaceChildren(
    createElement("form", { method: "dialog" }, createElement("button", {}, "Close")),
    createElement("h2", { id: "detail-url" }, createElement("a", { href, target: "_blank" }, href)),
    createElement("dl", { className: "facts" }, ...definitions),
    ...screenshots.map((figure) => figure.cloneNode(true)),
    ...Object.entries(findLinks(graph, id)).flatMap(([title, rows]) => [
      createElement("h3", {}, title),
      createTable(title, ["url", "status"], rows),
    ]),
  );
  dialog.open ? dialog.querySelector("button").focus() : dialog.showModal();
}

/** Return list items for one batch of `nodes`. A subtree is rendered when it is first opened. */
function createTreeItems(nodes, offset = 0) {
  const items = nodes.slice(offset, offset + TREE_BATCH_SIZE).map(([name, url, outcome, pageCount, children]) => {
    const labels = [children.length && `${formatNumber(pageCount)} page${pageCount > 1 ? "s" : ""}`, outcome];
    const annotation = createElement("span", { className: "soft" }, ` ${labels.filter(Boolean).join(", ")}`);
    if (!children.length) return createElement("li", {}, createPageButton(url, name), annotation);
    const details = createElement("details", { open: nodes.length === 1 }, createElement("summary", {}, name, annotation));
    const pageItem = url ? createElement("li", {}, createPageButton(url, "This page")) : null;
    const renderChildren = () => details.append(createElement("ul", {}, pageItem, ...createTreeItems(children)));
    details.addEventListener("toggle", renderChildren, { once: true });
    return createElement("li", {}, details);
  });
  const remainingCount = nodes.length - offset - TREE_BATCH_SIZE;
  if (remainingCount <= 0) return items;
  function showNextBatch() {
    const nextItems = createTreeItems(nodes, offset + TREE_BATCH_SIZE);
    buttonItem.replaceWith(...nextItems);
    nextItems[0].querySelector("button, summary").focus();
  }
  const buttonItem = createElement("li", {}, createButton(`Show more (${formatNumber(remainingCount)} left)`, showNextBatch));
  return [...items, buttonItem];
}

const renderContainer = memoize(async (container) => {
  const { query, title } = container.dataset;
  if (query === undefined) return container.append(createElement("ul", {}, ...createTreeItems(await loadJson("tree"))));
  const [columns, ...rows] = await loadJson(`query-${query}`);
  container.append(createTable(title, columns, rows));
});

for (const card of document.querySelectorAll("details.card")) {
  card.addEventListener("toggle", () => renderContainer(card.querySelector("[data-query]")));
}
// Keyboard focus skips content that is not rendered, so lazy cards also render after a delay.
const observer = new IntersectionObserver((entries) =>
  entries.forEach((entry) => entry.isIntersecting && renderContainer(entry.target.firstElementChild)),
);
for (const card of document.querySelectorAll("[data-lazy]")) {
  observer.observe(card);
  documentParsed.then(() => setTimeout(renderContainer, 300, card.firstElementChild));
}
