// The range, ticks and tick labels of an axis.

const TICK_SPACING = 70; // pixels, at least
const numberText = numberFormat({ maximumSignificantDigits: 10 });

const ruler = element("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;

const textWidth = (text) => ruler.measureText(text).width;

function shortened(text, room) {
  if (textWidth(text) <= room) return text;
  const letters = [...text];
  while (letters.length > 1 && textWidth(`${letters.join("")}…`) > room) letters.pop();
  return `${letters.join("")}…`;
}

function* placesOf(side, series) {
  for (const { kind, points, width } of series) {
    const reach = kind === "bars" || kind === "x_spans" ? width / 2 : 0;
    for (const { x, y, y2 } of points) yield* side === "x" ? [x - reach, x + reach] : [y, y2];
  }
}

/** The axis's limits, and where it has none, those of the values. It always has some length. */
function domainOf(axis, values) {
  const [least, most] = d3.extent(d3.filter(values, (value) => !axis.log || value > 0));
  const [lowLimit, highLimit] = axis.limits;
  const low = lowLimit ?? Math.min(least ?? 1, highLimit ?? Infinity);
  const high = highLimit ?? Math.max(most ?? 1, low);
  if (low !== high) return [low, high];
  return axis.log ? [lowLimit ?? low / 2, high * 2] : [lowLimit ?? low - 1, high + 1];
}

/** The densest round numbers of which at most `count` fit. */
function logTicks([low, high], count) {
  const powers = d3.range(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)) + 1);
  const within = (steps) =>
    d3
      .cross(powers, steps, (power, step) => Number(`${step}e${power}`))
      .filter((tick) => low <= tick && tick <= high);
  const round = within([1, 2, 5]);
  if (round.length < 3) return d3.ticks(low, high, Math.min(count, 4));
  const fitting = [round, within([1, 3])].find((ticks) => ticks.length <= count);
  const decades = within([1]);
  return fitting ?? decades.filter((_, turn) => turn % Math.ceil(decades.length / count) === 0);
}

function numberTicks(axis, domain, count) {
  const ticks = axis.log ? logTicks(domain, count + 2) : d3.ticks(...domain, count);
  return axis.whole ? ticks.filter(Number.isInteger) : ticks;
}

const widestTick = ({ ticks, tickFormat }) =>
  d3.max(ticks, (tick) => textWidth(tickFormat(tick))) ?? 0;

/** Text stands at its code. */
function textScale(side, series, names, width) {
  const codes = d3.sort(
    new Set(series.flatMap(({ points }) => points.map((point) => point[side]))),
  );
  const ticks = codes.filter((code) => code in names);
  const domain = [ticks[0] - 0.5, ticks.at(-1) + 0.5];
  const room = side === "x" ? width / (domain[1] - domain[0]) - 6 : width / 3;
  return { domain, ticks, tickFormat: (code) => shortened(names[code], room) };
}

function numberScale(axis, side, series, width, count) {
  const domain = domainOf(axis, placesOf(side, series));
  const scale = { domain, ticks: numberTicks(axis, domain, count), tickFormat: numberText };
  if (side === "y") return scale;
  const fitting = Math.floor(width / Math.max(TICK_SPACING, 1.8 * widestTick(scale)));
  return { ...scale, ticks: numberTicks(axis, domain, Math.max(2, fitting)) };
}

/** Plot's options for one side of a chart that is `width` wide. */
function scaleOf(axis, side, series, width, count = 5) {
  const names = series
    .map(({ channels }) => channels[side]?.names)
    .find((own) => own !== undefined);
  const scale =
    names === undefined
      ? numberScale(axis, side, series, width, count)
      : textScale(side, series, stored(names), width);
  return { ...scale, type: axis.log ? "log" : "linear", label: null, inset: 7 };
}
