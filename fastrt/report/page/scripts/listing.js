// A table to search, sort, filter, page through and download.

const PAGE_ROWS = 25;
const FEW_ROWS = 10; // which need no search or filter
const FEW_COLUMNS = 5; // which need not fill the window
const PRINTED_ROWS = 1000;

const collator = new Intl.Collator("en", { numeric: true });

const searchable = (text) => text.normalize("NFKC").toLowerCase();

/** Unlike `disabled`, this keeps the focus on a button that has just been used up. */
function enable(button, enabled) {
  button.setAttribute("aria-disabled", !enabled);
}

function reasonOf({ name, title, rows, details }) {
  const detailOf = new Map(stored(rows).map((row, turn) => [row, stored(details)[turn] ?? ""]));
  return { name, title, detailOf, has: (row) => detailOf.has(row) };
}

class Listing {
  constructor(root) {
    const { columns, reasons } = partOf(root);
    this.root = root;
    this.name = root.id;
    this.columns = columns.map((column) => new Column(column));
    this.reasons = reasons.map(reasonOf);
    this.template = root.querySelector("template");
    this.all = d3.range(this.columns[0].length);
    this.sorted = this.all;
    this.query = "";
    this.page = 0;
    this.printing = false;
    this.byReasons = { isText: false, value: (row) => this.weightOf(row) };
    this.addHeadings();
    this.addFilters();
    this.addControls();
    this.choose(null);
    // Where reasons are the exception, they must not lie scattered over the pages.
    const withReason = this.filters[1].count;
    if (this.hasTags && this.all.length > Math.max(PAGE_ROWS, 2 * withReason)) {
      this.sort(this.find("th.reasons"), this.byReasons);
    }
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  reasonsOf(row) {
    return this.reasons.filter(({ has }) => has(row));
  }

  /** Reasons are given in order of weight. Of rows with the same first, one with more weighs more. */
  weightOf(row) {
    const own = this.reasonsOf(row);
    const { length } = this.reasons;
    return own.length && (length - this.reasons.indexOf(own[0])) * length + own.length;
  }

  addHeadings() {
    this.hasTags = this.reasons.some(({ detailOf }) => detailOf.size);
    if (!this.hasTags) this.find("th.reasons")?.remove();
    this.listed = [];
    for (const heading of this.root.querySelectorAll("thead th")) {
      const column = this.columns[heading.dataset.column];
      if (column) {
        column.style(heading, this.listed.length === 0);
        this.listed.push(column);
      }
      heading.addEventListener("click", () => this.sort(heading, column ?? this.byReasons));
    }
    this.root.classList.toggle("few-columns", this.listed.length + this.hasTags <= FEW_COLUMNS);
  }

  addFilters() {
    const everything = { name: null, title: "All", has: () => true };
    const any = { title: "Any reason", has: (row) => this.reasons.some(({ has }) => has(row)) };
    this.filters = [everything, any, ...this.reasons].map(({ name, title, has }) => {
      const count = d3.sum(this.all, has);
      const button = element("button", "", `${title} `, element("span", "", FORMATS.count(count)));
      return { name, has, count, button };
    });
    for (const filter of this.filters) {
      filter.button.addEventListener("click", () => this.filterBy(filter));
    }
    const [, anyFilter, ...ofReasons] = this.filters;
    const adds =
      anyFilter.count < this.all.length && ofReasons.every(({ count }) => count < anyFilter.count);
    const offered = this.filters.filter((filter) => filter !== anyFilter || adds);
    this.find(".filters").append(...offered.map(({ button }) => button));
  }

  addControls() {
    const search = this.find(".tools input");
    search.hidden = this.all.length <= FEW_ROWS;
    search.addEventListener("input", () => {
      this.query = search.value.trim();
      this.select();
    });
    const page = this.find(".pager input");
    page.addEventListener("change", () => this.turnTo(Math.round(page.value) - 1));
    this.find(".pager .previous").addEventListener("click", () => this.turnTo(this.page - 1));
    this.find(".pager .next").addEventListener("click", () => this.turnTo(this.page + 1));
    this.find(".download").addEventListener("click", () => this.download());
  }

  /** Shows all the rows with a reason, by its name, or with null all that there are. */
  choose(name) {
    this.query = this.find(".tools input").value = "";
    this.filterBy(this.filters.find((filter) => filter.name === name) ?? this.filters[0]);
  }

  filterBy(chosen) {
    this.filter = chosen;
    for (const filter of this.filters) {
      filter.button.setAttribute("aria-pressed", filter === chosen);
      if (filter.count === 0) filter.button.hidden = filter !== chosen;
    }
    const needless = !this.hasTags || this.all.length <= FEW_ROWS;
    if (chosen !== this.filters[0]) this.wasFiltered = true;
    this.find(".filters").hidden = needless && !this.wasFiltered;
    this.root.querySelectorAll(".chosen-reason").forEach((passage, turn) => {
      passage.hidden = this.reasons[turn].name !== chosen.name;
    });
    this.select();
  }

  /** Up, then down, then as it was given. Blanks come last either way. */
  sort(heading, column) {
    const orders = heading.matches(".reasons")
      ? ["descending", "ascending"]
      : ["ascending", "descending"];
    const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
    this.find("[aria-sort]")?.removeAttribute("aria-sort");
    this.sorted = this.all;
    if (order) {
      heading.setAttribute("aria-sort", order);
      const values = this.all.map(column.value);
      const compare = column.isText ? collator.compare : d3.ascending;
      const sign = order === "ascending" ? 1 : -1;
      const known = this.all.filter((row) => values[row] !== null);
      known.sort((one, other) => sign * compare(values[one], values[other]));
      this.sorted = known.concat(this.all.filter((row) => values[row] === null));
    }
    this.select();
  }

  matching(rows) {
    const searched = this.columns.filter((column, turn) => column.isText || turn === 0);
    const wordsOf = (row) => searchable(searched.map(({ value }) => value(row) ?? "").join("\n"));
    this.words ??= this.all.map(wordsOf);
    const query = searchable(this.query);
    const found = rows.filter((row) => this.words[row].includes(query));
    // The row of that very name comes first: 12 before 112.
    return d3.sort(found, (row) => this.words[row].split("\n", 1)[0] !== query);
  }

  select() {
    const filtered = this.sorted.filter(this.filter.has);
    this.rows = this.query ? this.matching(filtered) : filtered;
    this.turnTo(0);
  }

  turnTo(page) {
    const pages = Math.max(1, Math.ceil(this.rows.length / PAGE_ROWS));
    this.page = Math.max(0, Math.min(page, pages - 1));
    this.find(".pager").hidden = pages === 1;
    Object.assign(this.find(".pager input"), { max: pages, value: this.page + 1 });
    this.find(".pages").textContent = FORMATS.count(pages);
    enable(this.find(".pager .previous"), this.page > 0);
    enable(this.find(".pager .next"), this.page < pages - 1);
    this.show();
  }

  /** Turns to a row if the list holds it, and returns the link to its view. */
  reveal(row) {
    const place = this.rows.indexOf(row);
    if (place < 0) return null;
    this.turnTo(Math.floor(place / PAGE_ROWS));
    return this.find("tbody").rows[place % PAGE_ROWS].querySelector("a");
  }

  setPrinting(printing) {
    this.printing = printing;
    this.show();
  }

  show() {
    const first = this.printing ? 0 : this.page * PAGE_ROWS;
    const shown = this.rows.slice(first, first + (this.printing ? PRINTED_ROWS : PAGE_ROWS));
    this.find("tbody").replaceChildren(...shown.map((row) => this.tableRow(row)));
    this.find(".count").textContent = this.countText(first, shown.length);
    // A filter may hide what was sought, which is not the same as its absence.
    const hiddenByFilter = shown.length === 0 && this.query && this.matching(this.all).length > 0;
    if (hiddenByFilter) this.find(".count").append(". Choose “All” to see other matches.");
    this.find(".no-match").hidden = shown.length > 0 || hiddenByFilter;
  }

  countText(first, shown) {
    const { count } = FORMATS;
    const all = `${count(this.all.length)} ${this.all.length === 1 ? "row" : "rows"}`;
    let text = this.rows.length < this.all.length ? `${count(this.rows.length)} of ${all}` : all;
    if (!this.printing) {
      return shown < this.rows.length
        ? `${text}, showing ${count(first + 1)}–${count(first + shown)}`
        : text;
    }
    if (this.filter !== this.filters[0])
      text += `, filtered by “${this.filter.button.firstChild.data.trim()}”`;
    if (this.query) text += `, matching “${this.query}”`;
    if (shown < this.rows.length)
      text += `. The first ${count(shown)} are printed; the download has all.`;
    return text;
  }

  tableRow(row) {
    const [names, ...others] = this.listed;
    const cells = [names.cell(row, true, this.template ? viewAddress(this.name, row) : undefined)];
    if (this.hasTags) {
      const tags = this.reasonsOf(row).flatMap(({ title }) => [element("span", "tag", title), " "]);
      cells.push(element("td", "reasons", ...tags));
    }
    return element("tr", "", ...cells, ...others.map((column) => column.cell(row, false)));
  }

  download() {
    const field = (column, row) => (column.format === "yes" ? column.text(row) : column.value(row));
    const fields = this.columns.map((column) => ({
      name: column.name,
      of: (row) => field(column, row),
    }));
    if (this.reasons.length) {
      fields.push({
        name: "reasons",
        of: (row) =>
          this.reasonsOf(row)
            .map(({ title }) => title)
            .join("; "),
      });
    }
    const rows = this.rows.map((row) => fields.map(({ of }) => of(row)));
    downloadCsv(this.name, [fields.map(({ name }) => name), ...rows]);
  }
}
