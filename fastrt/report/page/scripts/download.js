// Rows as a CSV file.

// What a spreadsheet would run as a formula, as in io/writers.py. Signed numbers are not.
const FORMULA = /^(?![+-]\d+(\.\d+)?$|-$)[=+\-@\t\r]/;
const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not read UTF-8.

/** Text is always quoted, as some spreadsheets split at semicolons. */
function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  const defused = FORMULA.test(value) ? `'${value}` : value;
  return `"${defused.replaceAll('"', '""')}"`;
}

function downloadCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(csvField).join(",")}\r\n`);
  const file = new Blob([BYTE_ORDER_MARK, lines.join("")], { type: "text/csv;charset=utf-8" });
  const link = element("a");
  link.href = URL.createObjectURL(file);
  link.download = `${name}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
