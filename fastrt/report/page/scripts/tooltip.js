// What a chart says about the point nearest to the pointer.

const POINTED_KINDS = ["line", "points", "bars"];
const TOOLTIP_GAP = 14;

/** The series with tips of their own, or failing those, all that have a place to point at. */
function pointerMark(series, domains) {
  const tipped = series.filter(({ tips }) => tips.length);
  const pointed = tipped.length
    ? tipped
    : series.filter(({ kind }) => POINTED_KINDS.includes(kind));
  const targets = pointed.flatMap((own) => own.points.map((point) => ({ own, point })));
  const middle = (domain) => d3.mean(domain);
  return Plot.dot(
    targets,
    Plot.pointer({
      x: ({ own, point }) => (own.kind === "y_rules" ? middle(domains.x) : point.x),
      y: ({ own, point }) => (own.kind.startsWith("x_") ? middle(domains.y) : point.y),
      r: 6,
      stroke: "#000",
      strokeWidth: 1,
    }),
  );
}

function tooltipLines({ own, point }, chart) {
  const tips = own.tips.map(({ label, values }) => [label, reader(values)(point.row)]);
  const pairs = tips.length
    ? tips
    : [
        [chart.x.title, point.x],
        [chart.y.title, point.y],
      ];
  const lines = pairs
    .filter(([, value]) => value !== null && value !== own.label)
    .map(([label, value]) => [
      element("span", "", `${label}: `),
      isolated(formatted(value, "digits")),
    ]);
  if (own.label) lines.unshift([element("strong", "", isolated(own.label))]);
  return lines.map((line) => element("div", "", ...line));
}

function addTooltip(drawing, svg, chart) {
  const tooltip = element("div", "tooltip");
  tooltip.hidden = true;
  drawing.append(tooltip);
  svg.addEventListener("input", () => {
    tooltip.hidden = !svg.value;
    if (!svg.value) return;
    tooltip.replaceChildren(...tooltipLines(svg.value, chart));
    const frame = drawing.getBoundingClientRect();
    const ring = svg.lastElementChild.getBoundingClientRect();
    const left = ring.left - frame.left - tooltip.offsetWidth / 2;
    const above = ring.top - frame.top - tooltip.offsetHeight - TOOLTIP_GAP / 2;
    tooltip.style.left = `${Math.max(0, Math.min(left, frame.width - tooltip.offsetWidth))}px`;
    tooltip.style.top = `${above > 0 ? above : ring.bottom - frame.top + TOOLTIP_GAP}px`;
  });
}
