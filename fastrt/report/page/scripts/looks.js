// How series differ, and the legend that names them.

// Okabe and Ito's palette. Lines and markers differ too, so that series can be told apart in grey.
const COLOURS = ["#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7"];
const DASHES = [null, "7 4", "1.5 3.5", "8 3 1.5 3", "9 3 1.5 3 1.5 3"];
const DOWN_TRIANGLE = {
  draw(context, area) {
    const half = Math.sqrt(area / Math.sqrt(3));
    const third = half / Math.sqrt(3);
    context.moveTo(-half, -third);
    context.lineTo(half, -third);
    context.lineTo(0, 2 * third);
    context.closePath();
  },
};
const SYMBOLS = [
  d3.symbolCircle,
  d3.symbolSquare,
  d3.symbolTriangle,
  d3.symbolDiamond2,
  DOWN_TRIANGLE,
];
const SPAN_SHADE = 0.12;
const BOX = "M-9 -6H9V6H-9Z";
const OUTLINE = 1.6;
const NAMED_LOOKS = {
  faint: { colour: "#9a9a9a", dash: null, symbol: d3.symbolCircle, width: 1, shade: 0.25 },
  alert: {
    colour: "#D55E00",
    dash: null,
    symbol: d3.symbolTimes,
    width: 1.8,
    shade: 0.25,
    open: true,
  },
};

function lookOf(look) {
  if (typeof look === "string") return NAMED_LOOKS[look];
  const turn = look % COLOURS.length;
  // Each round of the colours pairs them with other lines and markers.
  const shape = (look + Math.floor(look / COLOURS.length)) % COLOURS.length;
  return {
    colour: COLOURS[turn],
    dash: DASHES[shape],
    symbol: SYMBOLS[shape],
    width: 1.8,
    shade: 0.18,
    open: look > 0, // whether its marker is an outline
  };
}

const barShade = (look) => (look === NAMED_LOOKS.faint ? 0.4 : 0.55);

function addSample(svg, { kind, look }) {
  const stroked = (path) =>
    svg
      .append("path")
      .attr("d", path)
      .attr("fill", "none")
      .attr("stroke", look.colour)
      .attr("stroke-width", look.width)
      .attr("stroke-dasharray", look.dash);
  const filled = (path, shade) =>
    svg.append("path").attr("d", path).attr("fill", look.colour).attr("fill-opacity", shade);
  if (kind === "points") {
    stroked(d3.symbol(look.symbol, 40)())
      .attr("stroke-dasharray", null)
      .attr("stroke-width", OUTLINE)
      .attr("fill", look.open ? "none" : look.colour);
  } else if (kind === "ranges") {
    stroked("M0 -6V6").attr("stroke-dasharray", null);
  } else if (kind === "x_spans") {
    filled(BOX, SPAN_SHADE);
    filled("M-9 -6H9V-3H-9Z", 1);
  } else if (kind === "bars" || kind === "area") {
    filled(BOX, kind === "bars" ? barShade(look) : look.shade);
  } else {
    stroked("M-13 0H13");
  }
}

/** Series with the same label share an entry. */
function legend(series) {
  const labelled = series.filter(({ label }) => label);
  const entries = d3
    .groups(labelled, ({ label }) => label)
    .map(([label, alike]) => {
      const svg = d3.create("svg").attr("viewBox", "-13 -7 26 14").attr("aria-hidden", true);
      svg.attr("width", 26).attr("height", 14);
      for (const one of alike) addSample(svg, one);
      return element("li", "", svg.node(), isolated(label));
    });
  const list = element("ul", "legend", ...entries);
  list.ariaLabel = "Legend";
  list.hidden = entries.length === 0;
  return list;
}
