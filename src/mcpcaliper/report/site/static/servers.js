// Search, sorting and filters for servers.html. The data is servers/list.js, as listing.py writes it.
"use strict";
(() => {
  const PAGE_SIZE = 50;
  const { fields, words, rows } = window.mcpcaliperServers;
  const at = Object.fromEntries(fields.map((field, index) => [field, index]));
  const byId = (id) => document.getElementById(id);
  const form = byId("filters");
  const selects = [...form.querySelectorAll("select")];
  const headings = [...document.querySelectorAll("#list th[data-column]")];
  const columns = headings.map((heading) => heading.dataset.column);
  const texts = form.dataset;
  const numbers = new Intl.NumberFormat(document.documentElement.lang);
  const view = { sort: "name", descending: false, page: 1 };
  const orders = new Map();
  let haystacks;

  const fold = (text) => text.normalize("NFKC").toLowerCase();

  // The rows come sorted by name, and a word is stored as its rank, so every sort is numeric and ties stay by name.
  function ordered(column, descending) {
    const key = `${column} ${descending}`;
    if (!orders.has(key)) {
      const values = rows.map((row, index) => (column === "name" ? index : row[at[column]]));
      const known = [];
      const unknown = [];
      values.forEach((value, index) => (value === null ? unknown : known).push(index));
      known.sort(descending ? (a, b) => values[b] - values[a] : (a, b) => values[a] - values[b]);
      orders.set(key, known.concat(unknown)); // not seen is not zero: it comes last either way
    }
    return orders.get(key);
  }

  function matching() {
    let found = ordered(view.sort, view.descending);
    for (const { name, value } of selects) {
      if (!value) continue;
      const wanted = words[name].map((word) => word.keys.includes(value));
      const field = at[name];
      found = found.filter((index) => wanted[rows[index][field]]);
    }
    for (const term of fold(form.elements.q.value).split(/\s+/).filter(Boolean)) {
      haystacks ??= rows.map((row) => fold(`${row[at.name]} ${row[at.also]}`));
      found = found.filter((index) => haystacks[index].includes(term));
    }
    return found;
  }

  function element(tag, className, text) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    if (text !== undefined) made.textContent = text;
    return made;
  }

  function content(row, column) {
    const value = row[at[column]];
    if (column === "name") {
      const link = element("a", "theirs");
      link.href = `servers/${row[at.page]}.html`;
      // Hidden characters arrive spelt out, as escapes.
      value.split(/((?:\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}))+)/).forEach((part, index) => {
        link.append(index % 2 ? element("mark", "unseen", part) : part);
      });
      return link;
    }
    if (value === null) return Object.assign(element("span", "faint", "–"), { title: texts.unseen });
    if (!words[column]) return numbers.format(value);
    const { text, tone } = words[column][value];
    if (column === "measured") return Object.assign(element("time", "", text), { dateTime: text });
    return element("span", tone ? `badge ${tone}` : "", text);
  }

  function line(index) {
    const made = element("tr");
    for (const heading of headings) {
      const { column } = heading.dataset;
      const cell = element("td", heading.className);
      Object.assign(cell.dataset, { column, label: heading.textContent });
      cell.classList.toggle("absent", rows[index][at[column]] === null);
      cell.append(content(rows[index], column));
      made.append(cell);
    }
    return made;
  }

  const fill = (text, values) => text.replace(/\[(\w+)\]/g, (_, name) => numbers.format(values[name]));

  function draw() {
    const found = matching();
    const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
    view.page = Math.min(Math.max(view.page, 1), pages);
    const start = (view.page - 1) * PAGE_SIZE;
    byId("rows").replaceChildren(...found.slice(start, start + PAGE_SIZE).map(line));
    byId("count").textContent = fill(texts.count, { found: found.length, all: rows.length });
    byId("page").textContent = fill(texts.page, { page: view.page, pages });
    byId("nothing").hidden = found.length > 0;
    byId("pager").hidden = pages === 1;
    byId("previous").disabled = view.page === 1;
    byId("next").disabled = view.page === pages;
    for (const heading of headings) {
      const direction = view.descending ? "descending" : "ascending";
      if (heading.dataset.column === view.sort) heading.setAttribute("aria-sort", direction);
      else heading.removeAttribute("aria-sort");
    }
  }

  function readAddress() {
    const query = new URLSearchParams(location.search);
    form.elements.q.value = query.get("q") ?? "";
    for (const select of selects) {
      select.value = query.get(select.name) ?? "";
      if (select.selectedIndex < 0) select.value = "";
    }
    const sort = query.get("sort") ?? "";
    const column = sort.replace(/^-/, "");
    view.sort = columns.includes(column) ? column : "name";
    view.descending = sort === `-${view.sort}`;
    view.page = parseInt(query.get("page"), 10) || 1;
  }

  function writeAddress() {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    if (view.sort !== "name" || view.descending) query.set("sort", (view.descending ? "-" : "") + view.sort);
    if (view.page > 1) query.set("page", view.page);
    const address = new URL(location.href);
    address.search = query;
    try {
      history.replaceState(null, "", address);
    } catch {
      // Safari limits how often the address may change. The list is right without it.
    }
  }

  function show(changes) {
    Object.assign(view, { page: 1 }, changes);
    draw();
    writeAddress();
  }

  function turn(by) {
    show({ page: view.page + by });
    byId("count").focus();
  }

  form.addEventListener("input", () => show());
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("clear").addEventListener("click", () => {
    form.reset();
    show();
  });
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  for (const heading of headings) {
    const sort = heading.dataset.column;
    heading.querySelector("button").addEventListener("click", () => {
      show({ sort, descending: sort === view.sort ? !view.descending : heading.classList.contains("number") });
    });
  }

  readAddress();
  draw();
  byId("list").hidden = false;
  byId("plain").open = false;
})();
