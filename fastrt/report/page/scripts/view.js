// A row's own page: its listing's template, filled in.

function fillReasons(root, listing, row) {
  root.querySelectorAll(".reason").forEach((passage, turn) => {
    const detail = listing.reasons[turn].detailOf.get(row);
    if (detail === undefined) passage.remove();
    else passage.querySelector(".detail").textContent = detail;
  });
  if (root.querySelector(".reason")) root.querySelector(".no-reason")?.remove();
}

function fillInset(root, member) {
  const part = partOf(root);
  const rows = memberRows(stored(part.starts), member);
  if (rows.length === 0) return root.remove();
  // A view shows every column, on any screen.
  const columns = part.columns.map((column) => new Column({ ...column, shown: "always" }));
  root
    .querySelectorAll("thead th")
    .forEach((heading, turn) => columns[turn].style(heading, turn === 0));
  const cellsOf = (row) => columns.map((column, turn) => column.cell(row, turn === 0));
  root.querySelector("tbody").append(...rows.map((row) => element("tr", "", ...cellsOf(row))));
}

function fillValues(root, listing, row) {
  root.querySelectorAll(".values .value").forEach((cell, turn) => {
    const column = listing.columns[turn];
    cell.append(column.value(row) === null ? "–" : column.content(row));
  });
}

/** Previous and next follow the list as it is filtered and sorted, if that holds the row. */
function fillSteps(root, listing, row, step) {
  const rows = listing.rows.includes(row) ? listing.rows : listing.sorted;
  const place = rows.indexOf(row);
  root.querySelector(".back").href = address(listing.name, "at", row + 1);
  root.querySelector(".place").textContent =
    `${FORMATS.count(place + 1)} of ${FORMATS.count(rows.length)}`;
  for (const [selector, target] of [
    [".previous", rows[place - 1]],
    [".next", rows[place + 1]],
  ]) {
    const button = root.querySelector(selector);
    enable(button, target !== undefined);
    if (target !== undefined) {
      button.addEventListener("click", () => step(viewAddress(listing.name, target), selector));
    }
  }
}

const view = {
  root: document.getElementById("row-view"),
  report: document.getElementById("whole-report"),
  reportTitle: document.title,
  figures: [],

  open(listing, row, step) {
    const { root } = this;
    this.clear();
    root.append(
      element("p", "paper-title", this.reportTitle),
      listing.template.content.cloneNode(true),
    );
    root.querySelector("h1 bdi").textContent = listing.columns[0].text(row);
    fillSteps(root, listing, row, step);
    fillReasons(root, listing, row);
    fillValues(root, listing, row);
    for (const inset of root.querySelectorAll(".inset")) fillInset(inset, row);
    for (const figure of root.querySelectorAll("figure")) {
      if (stored(partOf(figure).shown)?.[row] === 0) figure.remove();
      else this.figures.push(new Figure(figure, row));
    }
    document.title = `${root.querySelector("h1").textContent} · ${this.reportTitle}`;
    root.hidden = false;
    this.report.hidden = true;
    for (const figure of this.figures) figure.draw();
  },

  close() {
    this.clear();
    document.title = this.reportTitle;
    this.root.hidden = true;
    this.report.hidden = false;
  },

  clear() {
    for (const figure of this.figures.splice(0)) figure.forget();
    this.root.replaceChildren();
  },
};
