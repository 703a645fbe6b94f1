// What payload.py wrote.

const payload = JSON.parse(document.getElementById("page-payload").textContent);

const stored = (number) => (number === null ? null : payload.arrays[number]);

const partOf = (element) => payload.parts[element.dataset.part];

/** A function from a row to its number or text, which is null where it is blank. */
function reader({ array, names }) {
  const values = stored(array);
  if (names === undefined) return (row) => (values[row] === "" ? null : values[row]);
  const labels = stored(names);
  return (row) => labels[values[row]] || null;
}

/** The rows that a member owns. Without `starts`, it has all. */
function memberRows(starts, member, length) {
  return starts === null ? d3.range(length) : d3.range(starts[member], starts[member + 1]);
}
