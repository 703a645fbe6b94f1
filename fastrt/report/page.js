const names = new Intl.Collator(undefined, { numeric: true });
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const number = (text) => Number(text.replaceAll(",", ""));
    const compare = heading.classList.contains("text") ? names.compare : (a, b) => number(a) - number(b);
    const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
    // Blanks go last in either direction.
    keyed.sort(([a], [b]) => (a && b ? sign * compare(a, b) : !a - !b));
    for (const [, row] of keyed) body.append(row);
  });
}
