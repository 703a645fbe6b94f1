// Values as text, and as the cells of a table. No string ever becomes markup.

const LONG_TEXT = 16; // characters
const WIDE_LETTER = /[\u2e80-\ud7af]/g; // Chinese, Japanese and Korean
const SMALLEST_P = 0.000001;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Users' text, whose direction must not spill into what surrounds it. */
const isolated = (text) => element("bdi", "", text);

function numberFormat(options) {
  const format = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options });
  return (value) => format.format(value).replace("-", "−");
}

const twoDigits = numberFormat({ minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
const percent = numberFormat({ style: "percent", minimumFractionDigits: 1 });
const FORMATS = {
  text: String,
  count: numberFormat({ maximumFractionDigits: 1 }),
  number: numberFormat({ minimumFractionDigits: 2, maximumFractionDigits: 2 }),
  digits: numberFormat({
    maximumSignificantDigits: 4,
    maximumFractionDigits: 0,
    roundingPriority: "morePrecision",
  }),
  share: (value) => {
    if (value > 0 && value < 0.0005) return "< 0.1%";
    return value >= 0.9995 && value < 1 ? "> 99.9%" : percent(value);
  },
  p: (value) => (value < SMALLEST_P ? `< ${SMALLEST_P}` : twoDigits(value)),
  yes: (value) => (value ? "yes" : "no"),
};

function formatted(value, format) {
  if (value === null) return "";
  return typeof value === "string" ? value : FORMATS[format](value);
}

const address = (...steps) => `#${steps.map(encodeURIComponent).join("/")}`;

const viewAddress = (listing, row) => address(listing, "row", row + 1);

class Column {
  constructor({ name, values, format, shown, links }) {
    Object.assign(this, { name, format, shown, links });
    const array = stored(values.array);
    this.length = array.length;
    this.isText = "names" in values || format === "text" || typeof array[0] === "string";
    const read = reader(values);
    this.value = format === "yes" ? (row) => (read(row) < 0 ? null : read(row)) : read;
  }

  text(row) {
    return formatted(this.value(row), this.format);
  }

  /** The row's text, as a link where it has a view. */
  content(row, href = this.href(row)) {
    const text = this.isText ? isolated(this.text(row)) : this.text(row);
    if (href === null) return text;
    return Object.assign(element("a", "", text), { href });
  }

  href(row) {
    const target = this.links ? stored(this.links.rows)[row] : -1;
    return target < 0 ? null : viewAddress(this.links.listing, target);
  }

  /** Aligns a cell or a heading, and marks it if a narrow screen leaves it out. */
  style(cell, isFirst) {
    cell.classList.toggle("numeric", !this.isText && !isFirst);
    cell.classList.toggle("wide", this.shown !== "always" && !isFirst);
    return cell;
  }

  cell(row, isFirst, href) {
    const cell = element(isFirst ? "th" : "td", "", this.content(row, href));
    cell.classList.toggle("long", this.text(row).replace(WIDE_LETTER, "..").length > LONG_TEXT);
    if (isFirst) cell.scope = "row";
    return this.style(cell, isFirst);
  }
}
